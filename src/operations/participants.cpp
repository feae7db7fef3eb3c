#include "erasure/operations/participants.hpp"

#include <algorithm>
#include <functional>
#include <map>

#include "erasure/catalog/edges.hpp"
#include "erasure/catalog/relations.hpp"
#include "erasure/jobs/services.hpp"
#include "erasure/pg/encoding.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "utils/lsyscache.h"
}

namespace erasure::operations {
namespace {

using catalog::Action;
using catalog::Scope;

core::TableDependencies dependencies_of(const catalog::Plan& plan) {
  core::TableDependencies dependencies;
  for (const catalog::Edge& edge : plan.edges) {
    const bool is_root = plan.table(edge.child.table).root_of.has_value();
    if (edge.child.table == plan.start) continue;
    if (edge.may(Action::remove) || (edge.may(Action::undecided) && !is_root)) {
      dependencies.add(edge.child.table, edge.parent.table);
    }
  }
  return dependencies;
}

// The table behind a stored reference, which is NULL once the table is dropped.
Oid existing_table(const pg::Value& relation, const std::string& name) {
  if (relation.is_null() || pg::bare_table_name(relation.oid()).empty()) {
    pg::raise(ERRCODE_UNDEFINED_TABLE, "table " + name + " does not exist");
  }
  catalog::watch(relation.oid());
  return catalog::whole_table(relation.oid());
}

// Reads one scope's participants.
class Loader {
 public:
  explicit Loader(Scope scope) : scope_(scope) {}

  ScopeParticipants load() {
    read_participants();
    if (by_name_.empty()) return {};
    // Stores are read even without a usable root: other sweeps delete the rows that name their objects.
    if (const auto root = catalog::find_root(scope_); root && root->problem.empty()) {
      plan_ = catalog::find_plan(scope_);
      result_.dependencies = dependencies_of(*plan_);
      doomed_ = result_.dependencies.below({plan_->start});
      doomed_.insert(plan_->start);
      read_tables();
    }
    read_stores();
    put_in_order();
    return std::move(result_);
  }

 private:
  const std::string& root_key() const { return plan_->root->key.terms.front().column; }

  void read_participants() {
    for (const pg::Row& row : pg::query("SELECT name, after, provision, verify, purge, registered_by::oid, "
                                        "search_path FROM erasure.participant_entries WHERE scope = $1",
                                        {catalog::name_of(scope_)})) {
      Participant& participant = by_name_[row[0].text()];
      participant.name = row[0].text();
      participant.scope = scope_;
      for (const pg::Value& name : row[1].elements()) participant.after.push_back(name.text());
      participant.provision = row[2].text();
      participant.verify = row[3].text();
      participant.purge = row[4].text();
      participant.registered_by = row[5].oid();
      participant.search_path = row[6].text();
    }
  }

  void read_tables() {
    core::TableSet claimed;
    std::vector<std::tuple<Participant*, Oid, TableResource>> inherited;
    for (const pg::Row& row : pg::query(
             "SELECT participant, id, on_reset = 'clear', relation::oid, relation_name, condition, drains, "
             "search_path, detached::oid[] FROM erasure.table_resource_entries ORDER BY relation_name")) {
      const auto owner = by_name_.find(row[0].text());
      if (owner == by_name_.end()) continue;
      TableResource& table = owner->second.tables.emplace_back();
      table.id = row[1].text();
      table.label = row[4].text();
      table.cleared_on_reset = row[2].boolean();
      table.drains = row[6].boolean();
      table.problem = pg::trial([&] {
        table.share.table = existing_table(row[3], table.label);
        table.label = pg::table_name(table.share.table);
        check_edge_to_root(table.share.table);
        claimed.insert(table.share.table);
        const auto narrow = [&](TableResource& resource) {
          if (row[5].is_null()) return;
          catalog::check_heir(table.share.table, resource.share.table);
          resource.label += " WHERE " + row[5].text();
          resource.share.condition =
              catalog::parse_condition(resource.share.table, row[5].text(), row[7].text());
        };
        narrow(table);
        for (const Oid heir : heirs_of(table.share.table, row[8])) {
          if (!has_edge_to_root(heir)) continue;
          TableResource copy = table;
          copy.share.table = heir;
          copy.label = pg::table_name(heir);
          narrow(copy);
          inherited.emplace_back(&owner->second, table.share.table, std::move(copy));
        }
      });
    }
    // The nearest claim holds.
    for (auto& [participant, from, table] : inherited) {
      const Oid heir = table.share.table;
      const auto is_nearer = [&](Oid other) {
        return claimed.contains(other) && (other == heir || catalog::contains(heirs_of(other), heir));
      };
      if (!claimed.contains(heir) && std::ranges::none_of(heirs_of(from), is_nearer))
        participant->tables.push_back(std::move(table));
    }
  }

  bool has_edge_to_root(Oid table) const {
    return table != plan_->start && std::ranges::any_of(plan_->table(table).references, [&](int edge) {
             return doomed_.contains(plan_->edges[edge].parent.table);
           });
  }

  void check_edge_to_root(Oid table) const {
    if (table == plan_->start) {
      pg::bad_argument("the root table cannot belong to a participant", "The root row goes last.");
    }
    if (has_edge_to_root(table)) return;
    pg::raise(ERRCODE_INVALID_OBJECT_DEFINITION,
              "table " + pg::table_name(table) + " has no edge to " + pg::table_name(plan_->start),
              "Nothing says which of its rows belong to a " + std::string(catalog::name_of(scope_)) + ".",
              "Add a foreign key, or call erasure.link.");
  }

  void read_stores() {
    for (const pg::Row& row : pg::query(
             "SELECT participant, id, on_reset = 'clear', service, s.kind, target::text, relation::oid, "
             "relation_name, key_expression, search_path, btrim(target->>'bucket'), detached::oid[] "
             "FROM erasure.store_resource_entries LEFT JOIN erasure.service_settings s ON s.name = service "
             "ORDER BY service, target::text")) {
      const auto owner = by_name_.find(row[0].text());
      if (owner == by_name_.end()) continue;
      StoreResource& store = owner->second.stores.emplace_back();
      store.id = row[1].text();
      store.cleared_on_reset = row[2].boolean();
      store.service = row[3].text();
      store.label = (store.service.empty() ? "" : store.service + " ") + row[5].text();
      if (!row[8].is_null()) store.keys.emplace();
      store.problem = pg::trial([&] {
        if (store.keys) {
          store.place = row[10].text() + "/" + store.service;
          const net::Service service = jobs::require_service(store.service).settings;
          store.bucket_url = service.origin + service.base_path + "/" + row[10].text();
          store.keys->table = existing_table(row[6], row[7].text());
          store.keys = text_key(store.keys->table, row[8].text(), row[9].text());
          for (const Oid heir : heirs_of(store.keys->table, row[11])) {
            if (is_left_to_another(store, heir)) continue;
            if (!store.keys->is_plain()) catalog::check_heir(store.keys->table, heir);
            store.heirs_keys.push_back(text_key(heir, row[8].text(), row[9].text()));
          }
        }
        store.target = parse_target(row[4].text(), row[5].text());
        if (!plan_) return;
        resolve_columns(store);
        if (store.keys) check_keys_source(store);
      });
    }
  }

  // A former partition that has joined another table goes with that table's rows, which need a resource too.
  bool is_left_to_another(const StoreResource& store, Oid heir) const {
    const Oid whole = catalog::whole_table(heir);
    if (whole == heir) return false;
    const pg::Result covering = pg::query(R"(
        SELECT FROM erasure.store_resource_entries
        WHERE $1 = ANY (relation::oid || detached::oid[]) AND btrim(target->>'bucket') || '/' || service = $2)",
                                          {whole, store.place});
    if (covering.empty() && plan_ && has_edge_to_root(whole)) {
      pg::bad_argument("its former partition " + pg::table_name(heir) + " has joined " +
                       pg::table_name(whole) + ", which has no keys_from resource for that bucket");
    }
    return !covering.empty();
  }

  static catalog::Key text_key(Oid table, const std::string& expression, const std::string& search_path) {
    catalog::Key key = catalog::parse_key(table, expression, search_path);
    if (key.terms.size() != 1) {
      pg::bad_argument("keys_from must name one column or expression", {}, "Add a resource for each.");
    }
    const Oid type = key.terms[0].type;
    if (type == TEXTOID || type == VARCHAROID || type == TEXTARRAYOID) return key;
    const Oid element = pg::call(get_element_type, type);
    const bool is_array = OidIsValid(element);
    const Oid scalar = is_array ? element : type;
    if (scalar == JSONOID || scalar == JSONBOID || scalar == BYTEAOID) {
      pg::bad_argument("keys_from cannot be of type json, jsonb or bytea",
                       "Their text has quotes or escapes, so it would name no object.",
                       "Give an expression of type text or text[], such as one with ->> or encode().");
    }
    return catalog::parse_key(table, "(" + key.terms[0].sql + ")::pg_catalog.text" + (is_array ? "[]" : ""),
                              search_path);
  }

  void check_keys_source(const StoreResource& store) const {
    if (!store.columns.empty()) {
      pg::bad_argument("the bucket of a keys_from target cannot name a column");
    }
    if (store.keys->table != plan_->start) check_edge_to_root(store.keys->table);
  }

  void resolve_columns(StoreResource& store) {
    for (const std::string& column : store.target.columns()) {
      store.columns.push_back(catalog::resolve_column(plan_->start, pg::from_utf8(column)));
    }
    if (!store.columns.empty() && !catalog::is_unique(plan_->start, store.columns)) {
      pg::bad_argument(
          "the target could match another's data",
          "No unique index of " + pg::table_name(plan_->start) + " covers (" + pg::join(store.columns) + ").",
          "Name the key column, {" + root_key() + "}, or add a unique index.");
    }
    result_.root_columns.insert(store.columns.begin(), store.columns.end());
  }

  void put_in_order() {
    const auto rank = [&](const TableResource& table) {
      const std::vector<Oid>& tables = plan_->children_first;
      return std::find(tables.begin(), tables.end(), table.share.table) - tables.begin();
    };
    std::vector<core::Claim> claims;
    for (auto& [name, participant] : by_name_) {
      std::stable_sort(participant.tables.begin(), participant.tables.end(),
                       [&](const auto& left, const auto& right) { return rank(left) < rank(right); });
      claims.push_back({name, participant.after, {}});
      for (const TableResource& table : participant.tables) claims.back().tables.insert(table.share.table);
      participant.goes_last = claims.back().goes_last();
    }
    try {
      for (const size_t index : core::order_claims(claims, result_.dependencies)) {
        result_.in_order.push_back(std::move(by_name_.at(claims[index].name)));
      }
    } catch (const core::Contradiction& contradiction) {
      for (auto& [name, participant] : by_name_) result_.in_order.push_back(std::move(participant));
      result_.contradiction.emplace(ERRCODE_INVALID_OBJECT_DEFINITION, contradiction.what(),
                                    explain(contradiction.cycle()),
                                    "Change \"after\", or give one of the edges a detach rule.");
    }
  }

  static std::string explain(const std::vector<core::Precedence>& cycle) {
    using Cause = core::Precedence::Cause;
    std::vector<std::string> sentences;
    for (const auto& [first, second, cause, table] : cycle) {
      std::string sentence = "Participant \"" + first;
      sentence.append("\" goes before \"").append(second).append("\", ");
      if (cause == Cause::kNamed) sentence += "which names it in \"after\".";
      if (cause == Cause::kEveryone) sentence += "which goes after everyone.";
      if (cause == Cause::kEdge) sentence += "because " + pg::table_name(table) + " hangs below its tables.";
      sentences.push_back(sentence);
    }
    return pg::join(sentences, " ");
  }

  Scope scope_;
  catalog::PlanPtr plan_;  // null without a usable root
  core::TableSet doomed_;
  std::map<std::string, Participant> by_name_;
  ScopeParticipants result_;
};

void refuse_if_missing(const Participant& participant, const std::string& function) {
  if (function.empty() || OidIsValid(pg::find_function(function))) return;
  pg::refuse(pg::kMisconfigured,
             "Function " + function + " of participant \"" + participant.name + "\" does not exist.",
             "Create it again, or repeat erasure.register_participant.");
}

}  // namespace

const ScopeParticipants& Participants::usable(Scope scope) const {
  const ScopeParticipants& found = of(scope);
  for (const Participant& participant : found.in_order) {
    for (const std::string* function : {&participant.provision, &participant.verify, &participant.purge}) {
      refuse_if_missing(participant, *function);
    }
    for (const Resource& table : participant.tables) {
      if (table.problem) refuse_stale(participant, table);
    }
    for (const Resource& store : participant.stores) {
      if (store.problem) refuse_stale(participant, store);
    }
  }
  if (found.contradiction) {
    pg::refuse(pg::kMisconfigured, "The participants cannot be put in order. " + found.contradiction->detail,
               found.contradiction->hint);
  }
  return found;
}

Participants load_participants() {
  Participants loaded;
  loaded.generation = catalog::generation();
  loaded.scopes = {Loader(Scope::subject).load(), Loader(Scope::workspace).load()};
  return loaded;
}

std::shared_ptr<const Participants> participants() {
  static std::shared_ptr<const Participants> cached;
  if (!cached || cached->generation != catalog::generation()) {
    cached = std::make_shared<const Participants>(load_participants());
  }
  return cached;
}

std::vector<Oid> heirs_of(Oid table) {
  if (catalog::is_partitioned(table)) return {};
  std::vector<Oid> heirs = catalog::descendants(table, NoLock);
  std::erase_if(heirs, std::not_fn(catalog::is_users_table));
  return heirs;
}

std::vector<Oid> heirs_of(Oid table, const pg::Value& detached) {
  std::vector<Oid> heirs = heirs_of(table);
  for (const pg::Value& former : detached.elements()) {
    if (!catalog::is_users_table(former.oid())) continue;
    catalog::watch(former.oid());
    std::vector<Oid> family = heirs_of(former.oid());
    family.push_back(former.oid());
    for (const Oid member : family) {
      if (catalog::whole_table(member) != table && !catalog::contains(heirs, member)) heirs.push_back(member);
    }
  }
  return heirs;
}

void refuse_stale(const Participant& participant, const Resource& resource) {
  pg::refuse(pg::kMisconfigured,
             "Resource " + resource.label + " of participant \"" + participant.name +
                 "\" is stale: " + (resource.problem ? resource.problem->message : "") + ".",
             "Add it again, or call erasure.drop_table_resource or erasure.drop_store_resource.");
}

net::Target parse_target(const std::string& service_kind, const std::string& json) {
  try {
    return net::Target::parse(
        service_kind.empty() ? std::nullopt : std::optional(net::parse_kind(service_kind)),
        pg::to_utf8(json));
  } catch (const net::InvalidSetting& invalid) {
    pg::bad_argument(invalid.what(), {}, invalid.hint());
  }
}

}  // namespace erasure::operations
