#include "erasure/jobs/services.hpp"

#include <nlohmann/json.hpp>

#include "erasure/core/text.hpp"
#include "erasure/pg/function.hpp"
#include "erasure/worker/calls.hpp"

namespace erasure {
namespace {

std::string name_argument(const pg::Call& call, const char* name) {
  return std::string(core::trim(call.text(0, name)));
}

void require_superuser(const std::string& function) {
  if (pg::call(superuser)) return;
  pg::raise(ERRCODE_INSUFFICIENT_PRIVILEGE, "only a superuser can call " + function,
            "A service decides where the server sends its secrets.");
}

// Null where the outcome does not tell.
nlohmann::json is_reachable(const net::Outcome& outcome) {
  if (outcome.status == net::Status::kBlocked) return nullptr;
  for (const char* fault : {"timeout", "_failed", "tls_", "network_error"}) {
    if (core::contains(outcome.error_class, fault)) return false;
  }
  return true;
}

nlohmann::json is_authorised(const net::Outcome& outcome) {
  if (outcome.status == net::Status::kDone) return true;
  for (const char* refusal :
       {"http_401", "http_403", "access_denied", "access_key_unknown", "signature_mismatch"}) {
    if (outcome.error_class.ends_with(refusal)) return false;
  }
  return nullptr;
}

net::Outcome probe(const std::string& service) {
  worker::Calls calls;
  calls.load_services();
  std::optional<net::Outcome> outcome;
  calls.submit({.service = service, .operation_id = {}, .work = net::Probe{}},
               [&](net::Outcome ended) { outcome = std::move(ended); });
  for (calls.poll(); !outcome; calls.poll()) calls.wait(jobs::kNever);
  return *outcome;
}

}  // namespace

ERASURE_FUNCTION(erasure_add_service) {
  require_superuser("add_service");
  jobs::add_service(name_argument(call, "name"), call.text(1, "kind"),
                    pg::to_text(JSONBOID, call.datum(2, "config")));
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_drop_service) {
  require_superuser("drop_service");
  jobs::drop_service(name_argument(call, "name"));
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_adopt_services) {
  require_superuser("adopt_services");
  jobs::adopt_services();
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_probe) {
  const jobs::StoredService service = jobs::require_service(name_argument(call, "service"));
  const net::Outcome outcome = probe(service.name);
  nlohmann::json answer = {{"service", service.name},
                           {"kind", net::kind_name(service.settings.kind)},
                           {"ok", outcome.status == net::Status::kDone},
                           {"reachable", is_reachable(outcome)},
                           {"authorised", is_authorised(outcome)}};
  if (!outcome.error_class.empty()) answer["error"] = outcome.error_class;
  if (!outcome.detail.empty()) answer["detail"] = outcome.detail;
  return call.result(pg::Value::jsonb(answer.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace)));
}

}  // namespace erasure
