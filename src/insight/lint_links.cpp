// Writes the link that a finding suggests, and the rules that go with it.
#include <algorithm>

#include "erasure/core/naming.hpp"
#include "erasure/insight/linter.hpp"
#include "erasure/pg/names.hpp"

namespace erasure::insight {
namespace {

using catalog::Action;
using catalog::Plan;
using catalog::Scope;
using catalog::Step;

bool is_address(const Candidate& link) {
  return link.key->family == Family::text && core::looks_like_email(link.key->words);
}

bool crosses_array(const Candidate& link) {
  return std::ranges::any_of(link.path, is_wildcard);
}

std::string json_path(const Candidate& link) {
  std::string path = "$";
  for (const std::string& step : link.path) path += is_wildcard(step) ? step : ".\"" + step + "\"";
  return path;
}

// The column, or a field of it that is in no array.
std::string field_of(const Candidate& link) {
  std::string field = pg::quote(link.column->name);
  for (const std::string& step : link.path)
    field += (&step == &link.path.back() ? " ->> " : " -> ") + pg::literal(step);
  return field;
}

// A key can have no subquery, and an index needs immutable functions, so the array's text is split.
// The default arguments are written out, as an index's expression has them.
std::string elements_of(const Candidate& link) {
  const std::string found = "jsonb_path_query_array(" + pg::quote(link.column->name) + "::jsonb, " +
                            pg::literal(json_path(link) + R"( ? (@.type() != "object"))") +
                            ", '{}', false)::text";
  return "string_to_array(translate(" + (is_address(link) ? "lower(" + found + ")" : found) +
         R"(, '[]" ', ''), ','))";
}

// People type an address in any letter case and with spaces around it, whatever the rows hold so far.
std::string folded(const std::string& address) {
  return "lower(btrim(" + address + "))";
}

bool has_uuid_in_capitals(const Relation& table, const Column& column, const std::string& key) {
  return may_read(table, column) &&
         !sample_rows("SELECT FROM (SELECT concat(" + key + ") FROM " + catalog::from_item(table.oid) +
                      " LIMIT " + std::to_string(kSpellingSampleRows) +
                      ") sample(value) WHERE value ~ '^[0-9A-F]{8}-[0-9A-F-]{27}$' AND value <> lower(value) "
                      "LIMIT 1")
              .empty();
}

std::string child_key_of(const Linter& linter, const Candidate& link) {
  if (crosses_array(link)) return elements_of(link);
  std::string field = field_of(link);
  if (link.column->is_array || link.column->family < Family::text) return field;
  if (is_address(link)) return folded(field);
  // Some clients write a UUID in capitals, and a root that keeps its own as text would not match those.
  const bool needs_small_letters = linter.reads_rows && link.key->family == Family::text &&
                                   has_uuid_in_capitals(*link.child, *link.column, field) &&
                                   !has_uuid_in_capitals(*link.parent, *link.key, pg::quote(link.key->name));
  return needs_small_letters ? "lower(" + field + ")" : field;
}

// The calls that set up one candidate under one key.
class LinkCalls {
 public:
  LinkCalls(const Candidate& link, std::string child_key) : link_(link), child_key_(std::move(child_key)) {}

  std::string link(const std::string& condition) const {
    return "SELECT erasure.link(" + pg::literal(pg::table_name(link_.child->oid)) + ", " +
           pg::literal(child_key_) + ", " + pg::literal(pg::table_name(link_.parent->oid)) + ", " +
           pg::literal(parent_key_) + (condition.empty() ? "" : ", " + pg::literal(condition)) + ");";
  }

  // Rules that keep the rows under the condition, or all, and take the reference out. They restrict where
  // no assignment can do that.
  std::string keep(const Plan& plan, const std::string& condition = {}) const {
    Step step = clearing_step();
    step.condition.sql = condition;
    if (!condition.empty()) step.rule = "owned";
    const bool clears_address = step.updates() && is_address(link_);
    return rule(plan, step) + (clears_address ? block_if_disputed(plan) : "") +
           (clears_address && link_.column->is_array ? block_other_spellings(plan) : "");
  }

  std::string block(const Plan& plan) const { return rule(plan, {Action::block, {}, {}, {}, {}}); }

 private:
  std::string rule(const Plan& plan, const Step& step) const {
    return "\n" + rule_call(plan, link_.child->oid, child_key_, link_.parent->oid, step);
  }

  Step clearing_step() const {
    const Column& column = *link_.column;
    const auto assign = [&](const std::string& value) {
      return Step{Action::anonymize, {}, {}, {column_ + " = " + value, {}, {}}, {}};
    };
    if (!column.is_generated && !crosses_array(link_)) {
      if (!link_.path.empty()) {
        return assign(column_ + "::jsonb #- " + pg::literal("{\"" + pg::join(link_.path, "\",\"") + "\"}"));
      }
      if (child_key_ == column_ && (column.is_array || !column.not_null))
        return {Action::detach, {}, {}, {}, {}};
      const std::string blank = blank_for(column, is_address(link_));
      if (!column.not_null || (is_address(link_) && !blank.empty())) return assign(blank);
    }
    return {Action::block, {}, {}, {}, {}};
  }

  // Two accounts may spell one address differently, and a rule that clears it would not ask whose it is.
  std::string block_if_disputed(const Plan& plan) const {
    if (plan.root->scope != Scope::subject) return {};
    Step step = {Action::block, "disputed", {}, {}, {}};
    step.condition.sql =
        "EXISTS (SELECT FROM (SELECT " + parent_key_ + " FROM " + pg::table_name(link_.parent->oid) +
        ") accounts(held_address) WHERE held_address = " +
        (link_.column->is_array ? "ANY (" + column_ + ") AND held_address <> ''" : child_key_) +
        " GROUP BY held_address HAVING count(*) > 1)";
    return rule(plan, step);
  }

  // Only an element that is equal to the key can leave its array, so any other spelling must not pass.
  std::string block_other_spellings(const Plan& plan) const {
    const auto fold = [](const std::string& text) { return "lower(replace(" + text + ", ' ', ''))"; };
    const LinkCalls others(link_, fold(column_ + "::text") + "::text[]");
    // The array's own text would spell NULL in capitals.
    const std::string elements = "array_to_string(" + column_ + ", '')";
    return "\n" + others.link(elements + " <> " + fold(elements)) + others.block(plan);
  }

  const Candidate& link_;
  std::string child_key_;
  std::string column_ = pg::quote(link_.column->name);
  std::string parent_key_ =
      is_address(link_) ? folded(pg::quote(link_.key->name)) : pg::quote(link_.key->name);
};

Action action_for(const Linter& linter, const Plan& plan, const Candidate& link) {
  const Oid child = link.child->oid;
  const Oid parent = link.parent->oid;
  // A row that holds an address, or that a type column or a document gives to the parent, is about it.
  const bool is_about = is_address(link) || !link.path.empty() ||
                        (!link.condition.empty() && !core::means_participant(stem_of(*link.column)));
  if (!is_about || link.column->is_array || linter.shares_orphan(plan, child, parent))
    return linter.suitable_action(plan, child, link.column, parent);
  return plan.table(child).root_of || child == parent ? Action::detach : Action::remove;
}

// Why rows that the link would delete may be someone else's; null if nothing says so.
const char* doubt_about(const Linter& linter, const Plan& plan, const Candidate& link) {
  if (!link.path.empty()) return "A document can name someone in another's row.";
  if (is_address(link) && has_owners_address(link)) return "Another address may say whose the row is.";
  return may_be_shared(linter, plan, *link.child, *link.column, link.parent->oid) ? kHoldsOthersRows
                                                                                  : nullptr;
}

}  // namespace

void Linter::suggest(const Candidate& link, const char* code, const std::string& reason) {
  const Oid child = link.child->oid;
  const Oid parent = link.parent->oid;
  const LinkCalls calls(link, child_key_of(*this, link));
  // The two differ only where the user has to say whose the rows are.
  std::string keeping = calls.link(link.condition);
  std::string deleting = keeping;
  std::string question;
  bool leaves_data = false;
  for (const catalog::PlanPtr& plan : plans) {
    if (parent != plan->start && !plan->table(parent).deletable) continue;
    const Action action = action_for(*this, *plan, link);
    leaves_data = leaves_data || parent == plan->start || action == Action::remove;
    std::string rules;
    if (action != Action::remove) {
      rules = action == Action::block ? calls.block(*plan) : calls.keep(*plan);
    } else if (is_address(link) && link.path.empty()) {
      // The subject's own rows still go, by their owner key.
      if (const auto owned = rows_with_another_owner(*this, *plan, link)) rules = calls.keep(*plan, *owned);
    }
    const char* doubt = action == Action::remove ? doubt_about(*this, *plan, link) : nullptr;
    const bool is_in_doubt = doubt != nullptr;
    if (is_in_doubt) question = doubt;
    keeping += is_in_doubt ? calls.keep(*plan) : rules;
    deleting += rules;
    if (action == Action::remove && !is_in_doubt && parent == plan->start &&
        plan->root->scope == Scope::workspace && link.column->not_null && link.condition.empty()) {
      about_to_be_covered_.insert(child);
    }
  }
  if (!leaves_data) return;
  const std::string place =
      crosses_array(link) ? pg::quote(link.column->name) + " " + json_path(link) : field_of(link);
  const std::string key = pg::table_name(child) + " (" + place + ")";
  Finding finding = {Severity::warning,
                     code,
                     child,
                     key + (link.condition.empty() ? "" : " where " + link.condition),
                     key + " has no edge, but may refer to " + pg::table_name(parent) + ": " + reason + ".",
                     keeping};
  if (keeping != deleting) ask_whose(finding, question, deleting);
  add(finding);
}

}  // namespace erasure::insight
