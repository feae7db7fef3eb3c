// Short transactions, in a background worker or in a procedure.
#pragma once

#include <cstdint>
#include <functional>

#include "erasure/pg/boundary.hpp"

namespace erasure::worker {

// Thrown in place of running a transaction. It is no pg::Error, so it counts against no job.
enum class Unavailable : uint8_t { kNoExtension, kRestoring };

class Transactions : pg::Pinned {
 public:
  virtual ~Transactions() = default;

  // Runs `body` at READ COMMITTED with an active snapshot, and commits. If either throws, the transaction is
  // rolled back before the exception goes on. No snapshot or lock is held between calls.
  void run(const std::function<void()>& body);

 private:
  virtual void transact(const std::function<void()>& body) = 0;
  void lock_extension();

  Oid extension_ = InvalidOid;
};

class WorkerTransactions : public Transactions {
 private:
  void transact(const std::function<void()>& body) override;
};

class ProcedureTransactions : public Transactions {
 public:
  // Raises unless the procedure may commit, and on a standby.
  ProcedureTransactions(FunctionCallInfo call, const char* procedure);

  // Commits what the procedure has done outside run().
  static void commit();

  // Call it before the procedure returns.
  static void finish();

 private:
  void transact(const std::function<void()>& body) override;
};

// Waits for the transactions that are in run(), and lets no other begin until the current one ends.
void keep_runners_out();

// For the current transaction.
void set_synchronous_commit(const char* level);

// Runs `body` in a transaction of a background worker, whether or not the extension is there.
void in_transaction(const std::function<void()>& body);

}  // namespace erasure::worker
