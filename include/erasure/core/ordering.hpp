// The order in which participants give up their data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace erasure::core {

using TableId = std::uint32_t;
using TableSet = std::set<TableId>;

// Which tables' rows must go no later than which others'.
class TableDependencies {
 public:
  void add(TableId child, TableId parent);

  // The tables one or more edges away. A starting table is among them only if an edge leads to it.
  [[nodiscard]] TableSet below(const TableSet& tables) const { return reach(children_, tables); }
  [[nodiscard]] TableSet above(const TableSet& tables) const { return reach(parents_, tables); }

 private:
  using Neighbours = std::multimap<TableId, TableId>;
  static TableSet reach(const Neighbours& neighbours, const TableSet& start);

  Neighbours children_;
  Neighbours parents_;
};

// In `after`: every participant that does not say so itself, and the tables that nobody claims.
inline constexpr std::string_view kEveryone = "*";

struct Claim {
  std::string name;
  std::vector<std::string> after;
  TableSet tables;

  [[nodiscard]] bool goes_last() const;
};

// `first` has to go before `second`.
struct Precedence {
  enum class Cause : std::uint8_t { kNamed, kEveryone, kEdge };

  std::string first;
  std::string second;
  Cause cause = Cause::kNamed;
  TableId table = 0;  // of kEdge: the table of `first` that hangs below one of `second`
};

class Contradiction : public std::runtime_error {
 public:
  explicit Contradiction(std::vector<Precedence> cycle)
      : std::runtime_error("participants cannot be put in order"), cycle_(std::move(cycle)) {}

  [[nodiscard]] const std::vector<Precedence>& cycle() const { return cycle_; }

 private:
  std::vector<Precedence> cycle_;
};

// Indexes into `claims`, in purge order; names break ties. Throws Contradiction.
std::vector<std::size_t> order_claims(const std::vector<Claim>& claims,
                                      const TableDependencies& dependencies);

}  // namespace erasure::core
