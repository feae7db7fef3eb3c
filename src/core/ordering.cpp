#include "erasure/core/ordering.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

namespace erasure::core {
namespace {

struct Predecessor {
  std::size_t index;
  Precedence why;
};

bool names(const Claim& claim, std::string_view name) {
  return std::find(claim.after.begin(), claim.after.end(), name) != claim.after.end();
}

std::optional<Precedence> precedence(const Claim& first, const Claim& second, const TableSet& below_second) {
  if (names(second, first.name)) return Precedence{first.name, second.name, Precedence::Cause::kNamed};
  if (&first == &second) return std::nullopt;
  for (const TableId table : first.tables) {
    // A table that both claim a part of would put each before the other.
    if (below_second.contains(table) && !second.tables.contains(table)) {
      return Precedence{first.name, second.name, Precedence::Cause::kEdge, table};
    }
  }
  if (second.goes_last() && !first.goes_last()) {
    return Precedence{first.name, second.name, Precedence::Cause::kEveryone};
  }
  return std::nullopt;
}

// Every claim that is not placed waits for another such claim, so walking backwards comes round.
std::vector<Precedence> find_cycle(const std::vector<std::vector<Predecessor>>& predecessors,
                                   const std::vector<bool>& placed, std::size_t start) {
  std::vector<std::size_t> visited;
  std::vector<Precedence> path;
  std::size_t current = start;
  while (std::find(visited.begin(), visited.end(), current) == visited.end()) {
    visited.push_back(current);
    const auto waited_for = std::find_if(predecessors[current].begin(), predecessors[current].end(),
                                         [&](const Predecessor& other) { return !placed[other.index]; });
    path.push_back(waited_for->why);
    current = waited_for->index;
  }
  const auto lead_in = std::find(visited.begin(), visited.end(), current) - visited.begin();
  return {path.rbegin(), path.rend() - lead_in};
}

}  // namespace

void TableDependencies::add(TableId child, TableId parent) {
  children_.emplace(parent, child);
  parents_.emplace(child, parent);
}

TableSet TableDependencies::reach(const Neighbours& neighbours, const TableSet& start) {
  TableSet reached;
  std::vector<TableId> open(start.begin(), start.end());
  while (!open.empty()) {
    auto [next, end] = neighbours.equal_range(open.back());
    open.pop_back();
    for (; next != end; ++next) {
      if (reached.insert(next->second).second) open.push_back(next->second);
    }
  }
  return reached;
}

bool Claim::goes_last() const {
  return names(*this, kEveryone);
}

std::vector<std::size_t> order_claims(const std::vector<Claim>& claims,
                                      const TableDependencies& dependencies) {
  std::vector<std::size_t> waiting(claims.size());
  std::iota(waiting.begin(), waiting.end(), 0);
  std::sort(waiting.begin(), waiting.end(),
            [&](std::size_t left, std::size_t right) { return claims[left].name < claims[right].name; });

  std::vector<std::vector<Predecessor>> predecessors(claims.size());
  for (const std::size_t second : waiting) {
    const TableSet below = dependencies.below(claims[second].tables);
    for (const std::size_t first : waiting) {
      if (auto why = precedence(claims[first], claims[second], below)) {
        predecessors[second].push_back({first, std::move(*why)});
      }
    }
  }

  std::vector<std::size_t> order;
  std::vector<bool> placed(claims.size());
  while (!waiting.empty()) {
    const auto ready = std::find_if(waiting.begin(), waiting.end(), [&](std::size_t index) {
      return std::all_of(predecessors[index].begin(), predecessors[index].end(),
                         [&](const Predecessor& other) { return placed[other.index]; });
    });
    if (ready == waiting.end()) throw Contradiction(find_cycle(predecessors, placed, waiting.front()));
    placed[*ready] = true;
    order.push_back(*ready);
    waiting.erase(ready);
  }
  return order;
}

}  // namespace erasure::core
