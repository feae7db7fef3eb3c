#include "erasure/insight/export.hpp"

#include <algorithm>
#include <memory>
#include <unordered_set>

#include "erasure/core/text.hpp"
#include "erasure/fence/key.hpp"
#include "erasure/insight/credentials.hpp"
#include "erasure/insight/preview.hpp"
#include "erasure/insight/schema.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/memory.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/pg/sql.hpp"
#include "erasure/sweep/sweep.hpp"

extern "C" {
#include "catalog/namespace.h"
#include "storage/itemptr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
}

namespace erasure::insight {
namespace {

using catalog::Action;
using Sink = std::function<void(Oid, Datum)>;

bool is_exported(const Relation& table, const Column& column, const TableSettings& settings) {
  if (const auto said = settings.columns.find(column.name); said != settings.columns.end())
    return said->second;
  const bool could_be_secret = column.family == Family::text || column.family == Family::bytes ||
                               column.family == Family::json || column.family == Family::uuid;
  return !(could_be_secret && names_credential(table.noun, column.words));
}

[[noreturn]] void refuse_table(Oid table, const std::string& detail) {
  pg::raise(ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied for table " + pg::table_name(table), detail,
            "An export is whole or it fails. Let the role read these rows, or leave them out with "
            "erasure.exclude_from_export.");
}

// The sweep reads as the table's owner, so the caller's own rights are checked here.
class TableExport {
 public:
  TableExport(Oid table, const TableSettings& settings)
      : table_(table), has_policies_(pg::call(check_enable_rls, table, InvalidOid, true) == RLS_ENABLED) {
    // Raises unless the caller may use the schema.
    pg::guard([&] { LookupExplicitNamespace(get_namespace_name(get_rel_namespace(table)), false); });
    const bool reads_all = pg::call(pg_class_aclcheck, table, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
    const Relation relation = read_relation(table);
    noun_ = relation.noun;
    for (const Column& column : relation.columns) {
      // A composite value and an hstore become JSON objects too.
      if ((column.family == Family::json || column.family == Family::other) &&
          !settings.columns.contains(column.name))
        documents_.insert(column.name);
      if (!is_exported(relation, column, settings)) {
        left_out_ += " OPERATOR(pg_catalog.-) " + pg::literal(column.name) + "::pg_catalog.text";
      } else if (!reads_all && pg::call(pg_attribute_aclcheck, table, column.number, GetUserId(),
                                        ACL_SELECT) != ACLCHECK_OK) {
        refuse_table(table, "The export would hold column " + pg::quote(column.name) + ".");
      }
    }
  }

  sweep::Tap tap(const Sink& sink, std::vector<Action> actions) {
    sweep::Tap tap;
    tap.key.table = table_;
    tap.key.search_path = pg::kSafeSearchPath;
    const std::string row =
        "(pg_catalog.to_jsonb(" + pg::quote(pg::bare_table_name(table_)) + ".*)" + left_out_ + ")";
    for (const auto& [sql, type] :
         {std::pair<std::string, Oid>{row, JSONBOID}, {"tableoid", OIDOID}, {"ctid", TIDOID}}) {
      catalog::Term& term = tap.key.terms.emplace_back();
      term.sql = sql;
      term.type = type;
    }
    tap.actions = std::move(actions);
    tap.sink = [this, &sink](const Datum* values, const bool*) {
      const auto* place = reinterpret_cast<const ItemPointerData*>(DatumGetPointer(values[2]));
      const uint64_t position = uint64_t{ItemPointerGetBlockNumberNoCheck(place)} << 16U | place->ip_posid;
      // Some foreign data wrappers give their rows no position.
      const bool is_new =
          seen_[DatumGetObjectId(values[1])].insert(position).second || !ItemPointerIsValid(place);
      if (!is_new) return;
      const pg::ScratchMemory scratch;
      sink(table_, documents_.empty() ? values[0] : without_credentials(values[0], noun_, documents_));
    };
    return tap;
  }

  // Nothing has reached the client yet: a function's rows are sent once it returns.
  void check_policies() const {
    if (!has_policies_) return;
    for (const auto& [partition, positions] : seen_) {
      std::vector<std::string> places;
      for (const uint64_t position : positions) {
        places.push_back("(" + std::to_string(position >> 16U) + "," + std::to_string(position & 0xFFFFU) +
                         ")");
      }
      const pg::Result visible = pg::query_as(GetUserId(), pg::kSafeSearchPath,
                                              "SELECT count(*) FROM " + catalog::from_item(table_) +
                                                  " WHERE tableoid = $1 AND ctid = ANY ($2::tid[])",
                                              {partition, places});
      if (visible.scalar().integer() != static_cast<int64_t>(places.size())) {
        refuse_table(table_, "Row security hides some of the subject's rows.");
      }
    }
  }

 private:
  Oid table_;
  bool has_policies_;
  std::string noun_;
  std::string left_out_;
  std::set<std::string> documents_;  // the columns that may have credentials inside
  std::map<Oid, std::unordered_set<uint64_t>> seen_;
};

// Adds a last term to the tap: the key's value as text, or each element of an array.
void add_spellings(sweep::Tap& tap, const catalog::Key& key, bool is_array) {
  std::vector<std::string> texts;
  texts.reserve(key.terms.size());
  for (const catalog::Term& term : key.terms) texts.push_back("(" + term.sql + ")::pg_catalog.text");
  catalog::Term& term = tap.key.terms.emplace_back();
  term.sql = is_array ? "(" + texts[0] + "[])" : "ARRAY[pg_catalog.concat_ws(' ', " + pg::join(texts) + ")]";
  term.type = TEXTARRAYOID;
  tap.key.table = key.table;
  tap.key.search_path = key.is_plain() ? pg::kSafeSearchPath : key.search_path;
}

// Narrows a tap on the edge's parent to the rows that the subject's own refer to: an erasure also orphans
// the file of someone else's reply. The tap that it returns must hear of those own rows first.
sweep::Tap require_own_referrer(sweep::Tap& parents, const catalog::Edge& edge) {
  const auto used = std::make_shared<std::unordered_set<std::string>>();
  sweep::Tap referrers;
  add_spellings(referrers, edge.child, edge.is_array());
  referrers.actions = {Action::remove, Action::retain};
  referrers.sink = [used](const Datum* values, const bool* nulls) {
    const pg::Value keys = pg::Value::copy(TEXTARRAYOID, values[0], nulls[0]);
    for (const pg::Value& key : keys.elements()) {
      if (!key.is_null()) used->insert(core::to_lower(key.text()));
    }
  };
  const size_t last = parents.key.terms.size();
  add_spellings(parents, edge.parent, false);
  parents.sink = [used, last, sink = parents.sink](const Datum* values, const bool* nulls) {
    const pg::Value key = pg::Value::copy(TEXTARRAYOID, values[last]);
    if (used->contains(core::to_lower(key.elements()[0].text()))) sink(values, nulls);
  };
  return referrers;
}

// Rows under a value that two people hold could be either's, until a rule on the link says whose.
void refuse_if_disputed(const sweep::Report& report) {
  for (const sweep::Blocker& blocker : report.blockers) {
    if (blocker.cause == sweep::Blocker::Cause::shared_value)
      pg::refuse(pg::kBlocked, blocker.reason, blocker.fix);
  }
}

}  // namespace

void export_subject(const std::string& subject, const Sink& sink) {
  const fence::Key name = fence::canonical_key(catalog::Scope::subject, subject);
  const catalog::PlanPtr plan = catalog::usable_plan(catalog::Scope::subject);
  ExportSettings settings = read_export_settings(*plan);
  if (!settings.stale.empty())
    pg::refuse(pg::kMisconfigured, settings.stale[0].problem, settings.stale[0].fix);
  const catalog::PlanPtr own = own_rows_plan(*plan, settings);

  std::map<Oid, TableExport> tables;
  const auto add_tap = [&](std::vector<sweep::Tap>& taps, Oid table, std::vector<Action> actions) {
    const TableSettings& said = settings.tables[table];
    if (!said.excluded)
      taps.push_back(tables.try_emplace(table, table, said).first->second.tap(sink, std::move(actions)));
    return !said.excluded;
  };
  std::vector<sweep::Tap> taps;
  for (const Oid table : own->children_first) add_tap(taps, table, {Action::remove, Action::retain});
  // An address that goes with the person is theirs too. Only the real plan can tell if someone shares it.
  std::vector<sweep::Tap> orphan_taps;
  for (const catalog::Edge& edge : plan->edges) {
    const Oid parent = edge.parent.table;
    if (catalog::may_orphan(*own, edge) && !own->table(parent).reached &&
        plan->table(parent).root_of != catalog::Scope::subject &&
        add_tap(orphan_taps, parent, {Action::remove})) {
      taps.push_back(require_own_referrer(orphan_taps.back(), edge));
    }
  }

  refuse_if_disputed(rehearse(own, name.text, taps));
  if (!orphan_taps.empty()) rehearse(plan, name.text, orphan_taps);
  for (const auto& [oid, table] : tables) table.check_policies();
}

}  // namespace erasure::insight
