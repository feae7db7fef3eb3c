#include <map>
#include <string_view>
#include <unordered_map>

#include "erasure/insight/preview.hpp"
#include "erasure/pg/names.hpp"

namespace erasure::insight {
namespace {

using catalog::Action;

constexpr std::string_view kStyles =
    "  classDef origin fill:#1f2937,stroke:#1f2937,color:#ffffff\n"
    "  classDef goes fill:#fee2e2,stroke:#b91c1c,color:#111827\n"
    "  classDef stays fill:#dcfce7,stroke:#15803d,color:#111827\n"
    "  classDef blocks fill:#fef3c7,stroke:#b45309,color:#111827\n";

// A table takes the colour of the gravest thing that can happen to it.
enum class Fate : uint8_t { stays, goes, blocks, root };

// Mermaid has a class "root" of its own, around the whole picture.
const char* class_of(Fate fate) {
  constexpr const char* kNames[] = {"stays", "goes", "blocks", "origin"};  // NOLINT(*-avoid-c-arrays)
  return kNames[static_cast<int>(fate)];
}

Fate fate_of(const catalog::Edge& edge) {
  if (edge.may(Action::block) || edge.may(Action::undecided)) return Fate::blocks;
  return edge.may(Action::remove) ? Fate::goes : Fate::stays;
}

// Mermaid reads HTML, Markdown and directives even inside quotes, so only plain characters stay as they are.
std::string escaped(std::string_view text) {
  std::string safe;
  char previous = ' ';
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    const bool plain = code >= 0x80 || std::isalnum(code) != 0 ||
                       std::string_view(" .,()").find(letter) != std::string_view::npos ||
                       (letter == '_' && std::isalnum(static_cast<unsigned char>(previous)) != 0);
    safe += plain ? std::string(1, letter) : "#" + std::to_string(code) + ";";
    previous = letter;
  }
  return safe;
}

class Flowchart {
 public:
  std::string node(Oid table, Fate fate) {
    const auto [position, is_new] = numbers_.try_emplace(table, nodes_.size());
    if (is_new) nodes_.emplace_back(table, fate);
    nodes_[position->second].second = std::max(nodes_[position->second].second, fate);
    return "t" + std::to_string(position->second);
  }

  // Edges between the same two tables share an arrow: Mermaid draws at most 500.
  void arrow(const std::string& from, const catalog::Edge& edge, const std::vector<catalog::Step>& steps,
             const std::string& to) {
    std::vector<std::string> actions;
    actions.reserve(steps.size());
    for (const catalog::Step& step : steps) actions.emplace_back(name_of(step.action));
    arrows_[{from + (edge.is_foreign_key() ? " -->" : " -.->"), to}].push_back(
        escaped(edge.child.text) + ": " + pg::join(actions, " or "));
  }

  std::string text() const {
    std::string text = "flowchart LR\n";
    for (size_t i = 0; i < nodes_.size(); ++i) {
      std::string name = pg::table_name(nodes_[i].first);
      if (name.starts_with("public.")) name = pg::bare_table_name(nodes_[i].first);
      text +=
          "  t" + std::to_string(i) + "[\"" + escaped(name) + "\"]:::" + class_of(nodes_[i].second) + "\n";
    }
    for (const auto& [ends, labels] : arrows_) {
      text += "  " + ends.first + "|\"" + pg::join(labels, "<br>") + "\"| " + ends.second + "\n";
    }
    return text.append(kStyles);
  }

  bool has(Oid table) const { return numbers_.contains(table); }

 private:
  std::unordered_map<Oid, size_t> numbers_;
  std::vector<std::pair<Oid, Fate>> nodes_;
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> arrows_;
};

}  // namespace

std::string diagram(catalog::Scope scope, int depth) {
  const catalog::PlanPtr plan = catalog::usable_plan(scope);
  Flowchart chart;
  chart.node(plan->start, Fate::root);
  for (const catalog::Edge* edge : walked_edges(*plan, depth)) {
    const std::string parent = chart.node(edge->parent.table, Fate::goes);
    chart.arrow(parent, *edge, edge->steps, chart.node(edge->child.table, fate_of(*edge)));
  }
  for (const catalog::Edge& edge : plan->edges) {
    if (edge.orphan_rules.empty() || !chart.has(edge.child.table)) continue;
    const std::string child = chart.node(edge.child.table, Fate::stays);
    chart.arrow(child, edge, edge.orphan_rules, chart.node(edge.parent.table, Fate::goes));
  }
  return chart.text();
}

}  // namespace erasure::insight
