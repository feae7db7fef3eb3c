// Input: a prefix template and two values, on a line each. One value's prefix must never cover the other's.
#include <cstdint>
#include <cstdlib>

#include "erasure/core/text.hpp"
#include "erasure/net/json.hpp"
#include "erasure/net/target.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace net = erasure::net;
  const std::vector<std::string_view> lines =
      erasure::core::split({reinterpret_cast<const char*>(data), size}, '\n');
  if (lines.size() < 3 || lines[1] == lines[2]) return 0;
  try {
    const net::Target target =
        net::Target::parse(net::Kind::kS3, R"({"bucket": "b", "prefix": )" + net::json_quote(lines[0]) + "}");
    const auto prefix_for = [&](std::string_view value) {
      net::ColumnValues values;
      for (const std::string& column : target.columns()) values[column] = value;
      return net::Json::parse(target.render(values))["prefix"].string().value_or("");
    };
    if (prefix_for(lines[1]).starts_with(prefix_for(lines[2]))) std::abort();
  } catch (const std::invalid_argument&) {
    return 0;
  }
  return 0;
}
