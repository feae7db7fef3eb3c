// Signed statements of what completed operations did. JSON and PEM are passed as text.
#pragma once

#include <string>

namespace erasure::insight {

// The DSSE envelope. The same operation and key always give the same bytes.
std::string certificate(const std::string& operation_id);

// The payload. Raises a class 22 error unless the current key or a trusted earlier one signed it.
std::string verify_certificate(const std::string& envelope);

// The public half of the current key, which is trusted from then on.
std::string signing_public_key();

// Returns the key's id.
std::string trust_signing_key(const std::string& public_key);

void revoke_signing_key(const std::string& key_id);

}  // namespace erasure::insight
