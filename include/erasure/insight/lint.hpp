// Finds what an erasure would miss, stumble over or do slowly.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "erasure/pg/boundary.hpp"

namespace erasure::insight {

// error: an erasure fails or stalls. warning: it may leave data. notice: it is slow, or has a small gap.
enum class Severity : uint8_t { error, warning, notice };

const char* name_of(Severity severity);

struct Finding {
  Severity severity = Severity::warning;
  std::string code;
  Oid table = InvalidOid;
  std::string about;  // with the code, this names the finding in every copy of the database
  std::string message;
  std::string fix;

  std::string name() const { return code + " " + about; }
};

// The findings that nobody has accepted, gravest first. With `sample`, rows are read as the caller.
std::vector<Finding> lint(bool sample);

// The finding need not exist here: an empty copy of the database runs the same migrations.
void accept_finding(const std::string& name, const std::string& reason);

}  // namespace erasure::insight
