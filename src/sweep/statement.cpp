#include "erasure/sweep/statement.hpp"

#include <memory>
#include <unordered_map>

#include "erasure/catalog/registry.hpp"
#include "erasure/pg/compat.hpp"
#include "erasure/pg/memory.hpp"

extern "C" {
#include "access/xact.h"
#include "catalog/pg_class_d.h"
#include "executor/spi.h"
#include "executor/tstoreReceiver.h"
#include "jit/jit.h"
#include "optimizer/cost.h"
#include "parser/parsetree.h"
#include "tcop/utility.h"
#include "utils/plancache.h"
#include "utils/snapmgr.h"
}

namespace erasure::sweep {
namespace {

using Prepared = std::shared_ptr<_SPI_plan>;

class PlannerSwitches : pg::Pinned {
 public:
  explicit PlannerSwitches(Access access) {
    const bool by_address = access == Access::by_address || access == Access::address_and_keys;
    enable_tidscan = true;
    enable_seqscan = seqscan_ && !by_address;
    enable_nestloop = nestloop_ && access != Access::one_scan && access != Access::address_and_keys;
    // A join could otherwise read a whole index for its order, and filter that by address.
    enable_indexscan = indexscan_ && access != Access::address_and_keys;
    enable_bitmapscan = bitmapscan_ && access != Access::address_and_keys;
    jit_enabled = false;
  }
  ~PlannerSwitches() {
    enable_tidscan = tidscan_;
    enable_seqscan = seqscan_;
    enable_nestloop = nestloop_;
    enable_indexscan = indexscan_;
    enable_bitmapscan = bitmapscan_;
    jit_enabled = jit_;
  }

 private:
  bool tidscan_ = enable_tidscan;
  bool seqscan_ = enable_seqscan;
  bool nestloop_ = enable_nestloop;
  bool indexscan_ = enable_indexscan;
  bool bitmapscan_ = enable_bitmapscan;
  bool jit_ = jit_enabled;
};

int cursor_options(Access access) {
  if (access == Access::by_address) return CURSOR_OPT_GENERIC_PLAN;
  return access == Access::few_keys ? 0 : CURSOR_OPT_CUSTOM_PLAN;
}

Prepared prepare(const Statement& statement) {
  // Never destroyed: at exit the server may be past freeing plans.
  static auto& cache = *new std::unordered_map<std::string, Prepared>;
  static uint64_t cached_in = 0;
  if (const uint64_t now = catalog::generation(); now != cached_in) {
    cache.clear();
    cached_in = now;
  }
  std::vector<Oid> types;
  std::string name = statement.sql + static_cast<char>(statement.access) + std::to_string(statement.role);
  for (const pg::Value& parameter : statement.parameters) {
    types.push_back(parameter.type());
    name += "," + std::to_string(parameter.type());
  }
  if (const auto found = cache.find(name); found != cache.end()) return found->second;
  SPIPlanPtr kept = pg::guard([&] {
    SPI_connect();
    SPIPlanPtr plan = SPI_prepare_cursor(statement.sql.c_str(), static_cast<int>(types.size()), types.data(),
                                         cursor_options(statement.access));
    SPI_keepplan(plan);
    SPI_finish();
    return plan;
  });
  return cache[name] = Prepared(kept, SPI_freeplan);
}

// A planned statement, with the role that it runs as.
class Execution : pg::Pinned {
 public:
  explicit Execution(const Statement& statement)
      : statement_(statement),
        role_(statement.role, SECURITY_NOFORCE_RLS),
        owner_(CurrentResourceOwner),
        parameters_(pg::call(makeParamList, static_cast<int>(statement.parameters.size()))) {
    ParamExternData* next = parameters_->params;
    for (const pg::Value& parameter : statement.parameters) {
      *next++ = {parameter.datum(), parameter.is_null(), PARAM_FLAG_CONST, parameter.type()};
    }
    const catalog::FragmentSettings settings(statement.search_path);
    const PlannerSwitches switches(statement.access);
    prepared_ = prepare(statement);
    plan_ = pg::guard([&] {
      auto* source = static_cast<CachedPlanSource*>(linitial(SPI_plan_get_plan_sources(prepared_.get())));
      return GetCachedPlan(source, parameters_, owner_, nullptr);
    });
  }
  ~Execution() noexcept(false) {
    if (!unwinding_) pg::call(ReleaseCachedPlan, plan_, owner_);
  }

  // More than one if the table has rewrite rules.
  int count() const { return list_length(plan_->stmt_list); }
  PlannedStmt* part(int position) const {
    return static_cast<PlannedStmt*>(list_nth(plan_->stmt_list, position));
  }

  // These two call the server: use them inside a guard.
  QueryDesc* start(PlannedStmt* planned, DestReceiver* receiver) const {
    QueryDesc* query = CreateQueryDesc(planned, statement_.sql.c_str(), GetActiveSnapshot(), InvalidSnapshot,
                                       receiver, parameters_, nullptr, 0);
    ExecutorStart(query, EXEC_FLAG_SKIP_TRIGGERS);
    return query;
  }
  static uint64_t finish(QueryDesc* query) {
    pg::compat::run_executor(query);
    const uint64_t rows = query->estate->es_processed;
    ExecutorFinish(query);
    ExecutorEnd(query);
    FreeQueryDesc(query);
    return rows;
  }

 private:
  pg::Unwinding unwinding_;
  const Statement& statement_;
  pg::AsRole role_;
  ResourceOwner owner_;
  ParamListInfo parameters_;
  Prepared prepared_;
  CachedPlan* plan_ = nullptr;
};

// Keeps a statement's rows until it has ended.
class Result : pg::Pinned {
 public:
  // Inside a guard.
  QueryDesc* start(const Execution& execution, PlannedStmt* planned) {
    rows_ = tuplestore_begin_heap(false, false, work_mem);
    DestReceiver* receiver = CreateDestReceiver(DestTuplestore);
    SetTuplestoreDestReceiverParams(receiver, rows_, CurrentMemoryContext, false, nullptr, nullptr);
    QueryDesc* query = execution.start(planned, receiver);
    slot_ = MakeSingleTupleTableSlot(CreateTupleDescCopy(query->tupDesc), &TTSOpsMinimalTuple);
    return query;
  }

  void hand_over(const ValuesSink& sink) {
    if (rows_ == nullptr) return;
    const auto next_row = [&] {
      CHECK_FOR_INTERRUPTS();
      const bool found = tuplestore_gettupleslot(rows_, true, false, slot_);
      if (found) slot_getallattrs(slot_);
      return found;
    };
    while (pg::guard(next_row)) sink(slot_->tts_values, slot_->tts_isnull);
    pg::guard([&] {
      ExecDropSingleTupleTableSlot(slot_);
      tuplestore_end(rows_);
    });
  }

 private:
  Tuplestorestate* rows_ = nullptr;
  TupleTableSlot* slot_ = nullptr;
};

}  // namespace

std::string Statement::add(pg::Value parameter) {
  parameters.push_back(std::move(parameter));
  return "$" + std::to_string(parameters.size());
}

void Statement::select(Snapshot snapshot, const ValuesSink& sink) const {
  const pg::ScratchMemory scratch;
  Result result;
  pg::call(PushCopiedSnapshot, snapshot);
  {
    const catalog::FragmentSettings settings(search_path);
    const Execution execution(*this);
    pg::guard([&] { Execution::finish(result.start(execution, execution.part(0))); });
  }
  result.hand_over(sink);
  pg::call(PopActiveSnapshot);
}

bool Statement::changes_foreign_rows_singly() const {
  const pg::ScratchMemory scratch;
  const pg::LatestSnapshot planning_snapshot;
  const Execution execution(*this);
  for (int i = 0; i < execution.count(); ++i) {
    const PlannedStmt* planned = execution.part(i);
    if (!planned->canSetTag || planned->planTree == nullptr || !IsA(planned->planTree, ModifyTable)) continue;
    const auto* change = reinterpret_cast<const ModifyTable*>(planned->planTree);
    for (int target = 0; target < list_length(change->resultRelations); ++target) {
      const RangeTblEntry* table = rt_fetch(list_nth_int(change->resultRelations, target), planned->rtable);
      if (table->relkind == RELKIND_FOREIGN_TABLE && !bms_is_member(target, change->fdwDirectModifyPlans))
        return true;
    }
  }
  return false;
}

Statement::Changed Statement::modify(const std::string& trigger_path,
                                     const std::function<void(EState*)>& prepare,
                                     const ValuesSink& sink) const {
  const pg::ScratchMemory scratch;
  const pg::LatestSnapshot planning_snapshot;
  const Execution execution(*this);
  const pg::Settings settings(trigger_path);
  Changed changed;
  Result result;
  for (int i = 0; i < execution.count(); ++i) {
    PlannedStmt* planned = execution.part(i);
    const pg::LatestSnapshot snapshot;
    pg::guard([&] {
      if (planned->commandType == CMD_UTILITY) {
        ProcessUtility(planned, sql.c_str(), true, PROCESS_UTILITY_QUERY, nullptr, nullptr, None_Receiver,
                       nullptr);
        return;
      }
      QueryDesc* query =
          planned->hasReturning ? result.start(execution, planned) : execution.start(planned, None_Receiver);
      const CommandId command = query->estate->es_output_cid;
      // What a rewrite rule adds is the user's own statement, with all its triggers.
      if (planned->canSetTag) prepare(query->estate);
      const uint64_t rows = Execution::finish(query);
      if (planned->canSetTag) changed = {rows, command};
    });
  }
  pg::call(CommandCounterIncrement);
  result.hand_over(sink);
  return changed;
}

}  // namespace erasure::sweep
