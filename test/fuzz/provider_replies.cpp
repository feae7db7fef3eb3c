// Input: a byte that picks the kind, one that picks the work, then a reply on each line: its status, a space
// and its body, which also serves as its wait header.
#include <cstdint>
#include <cstdlib>

#include "../unit/scripted_service.hpp"
#include "erasure/core/text.hpp"

namespace {

namespace core = erasure::core;
namespace net = erasure::net;

constexpr const char* kSubject = "canary";

decltype(net::Task::work) work_for(net::Kind kind, std::uint8_t choice) {
  const std::string target =
      R"({"bucket": "b", "prefix": "canary/", "index": "i", "field": "f", "value": "canary"})";
  if (choice % 3 == 0) return net::Probe();
  if (deletes_accounts(kind)) return net::DeleteAccount{kSubject};
  if (choice % 3 == 1) return net::Purge{target, "subject", kSubject, "delete", "files"};
  return net::DeleteObjects{target, {"canary/a", "canary/b"}};
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size < 2) return 0;
  const auto kind = static_cast<net::Kind>(data[0] % (static_cast<int>(net::Kind::kMeilisearch) + 1));
  std::deque<net::Reply> replies;
  bool plausible = false;
  for (const std::string_view line : core::split({reinterpret_cast<const char*>(data) + 2, size - 2}, '\n')) {
    const long status = core::parse_integer(line.substr(0, 3)).value_or(500);
    const std::string body(line.substr(std::min<std::size_t>(line.size(), 4)));
    replies.push_back(net::reply(status, body, {{"retry-after", body.substr(0, 40)}}));
    plausible = plausible || status < 300 || !body.empty();
  }

  net::ScriptedService service(kind);
  service.channel.polls = net::Gate(1, {});
  const net::Outcome outcome = service.run(work_for(kind, data[1]), std::move(replies));
  const bool completed = outcome.status == net::Status::kDone || outcome.status == net::Status::kAbsent;
  if (completed && !plausible) std::abort();
  if (outcome.error_class == "internal_error" || outcome.processed < 0) std::abort();
  if (core::contains(outcome.error_class + outcome.detail, kSubject)) std::abort();
  return 0;
}
