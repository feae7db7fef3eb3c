#include "erasure/insight/certificate.hpp"
#include "erasure/pg/function.hpp"

namespace insight = erasure::insight;
namespace pg = erasure::pg;

ERASURE_FUNCTION(erasure_certificate) {
  const std::string operation_id = pg::to_text(UUIDOID, call.datum(0, "operation_id"));
  return call.result(pg::Value::jsonb(insight::certificate(operation_id)));
}

ERASURE_FUNCTION(erasure_verify_certificate) {
  const std::string envelope = pg::to_text(JSONBOID, call.datum(0, "envelope"));
  return call.result(pg::Value::jsonb(insight::verify_certificate(envelope)));
}

ERASURE_FUNCTION(erasure_signing_public_key) {
  return call.result(insight::signing_public_key());
}

ERASURE_FUNCTION(erasure_trust_signing_key) {
  return call.result(insight::trust_signing_key(call.text(0, "public_key")));
}

ERASURE_FUNCTION(erasure_revoke_signing_key) {
  insight::revoke_signing_key(call.keyword(0, "key_id"));
  return pg::Call::nothing();
}
