#include "erasure/core/envelope.hpp"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "erasure/core/crypto.hpp"
#include "erasure/core/text.hpp"

namespace erasure::core {
namespace {

using Json = nlohmann::json;
using Context = std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)>;
using PemReader = EVP_PKEY* (*)(BIO*, EVP_PKEY**, pem_password_cb*, void*);

constexpr std::size_t kSignatureBytes = 64;
constexpr std::size_t kMaxPemBytes = 65536;

const unsigned char* bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

// The server's TLS code shares OpenSSL's error queue, so failures here leave it empty.
std::shared_ptr<EVP_PKEY> read_key(std::string_view pem, PemReader read) {
  pem = trim(pem);
  if (pem.empty() || pem.size() > kMaxPemBytes) return nullptr;
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  // Without a callback, an encrypted key would ask for its passphrase on the terminal.
  pem_password_cb* no_passphrase = [](char*, int, int, void*) { return -1; };
  std::shared_ptr<EVP_PKEY> key(read(input.get(), nullptr, no_passphrase, nullptr), EVP_PKEY_free);
  ERR_clear_error();
  return key && EVP_PKEY_get_id(key.get()) == EVP_PKEY_ED25519 ? key : nullptr;
}

std::string public_der(const EVP_PKEY* key) {
  std::string der(i2d_PUBKEY(key, nullptr), '\0');
  auto* end = reinterpret_cast<unsigned char*>(der.data());
  i2d_PUBKEY(key, &end);
  return der;
}

Json parse_envelope(std::string_view text) {
  if (text.size() > kMaxEnvelopeBytes) throw InvalidEnvelope("The envelope is larger than 16 MiB.");
  // Parsing and freeing do not recurse, so any depth is safe. A callback would take quadratic time.
  Json envelope = Json::parse(text, nullptr, false);
  if (!envelope.is_object()) throw InvalidEnvelope("The envelope is not a JSON object.");
  return envelope;
}

const std::string& string_field(const Json& object, const std::string& name) {
  const auto field = object.find(name);
  if (field == object.end() || !field->is_string()) {
    throw InvalidEnvelope("Field \"" + name + "\" is missing or is not a string.");
  }
  return field->get_ref<const std::string&>();
}

std::string base64_field(const Json& object, const std::string& name) {
  std::string text = string_field(object, name);
  // The base64 tool and PostgreSQL's encode() both wrap lines.
  std::erase_if(text, [](char letter) { return letter == '\n' || letter == '\r'; });
  std::optional<std::string> decoded = from_base64(text);
  // A last character has bits that no byte uses. Checking them makes every changed character fail.
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  if (!decoded || !to_base64(*decoded).starts_with(text)) {
    throw InvalidEnvelope("Field \"" + name + "\" is not base64.");
  }
  return std::move(*decoded);
}

std::vector<std::string> signatures_of(const Json& envelope) {
  const auto list = envelope.find("signatures");
  if (list == envelope.end() || !list->is_array() || list->empty() || list->size() > kMaxSignatures) {
    throw InvalidEnvelope("Field \"signatures\" must be an array of 1 to 16 signatures.");
  }
  std::vector<std::string> signatures;
  for (const Json& entry : *list) signatures.push_back(base64_field(entry, "sig"));
  return signatures;
}

}  // namespace

std::optional<PublicKey> PublicKey::parse(std::string_view pem) {
  auto key = read_key(pem, PEM_read_bio_PUBKEY);
  return key ? std::optional(PublicKey(std::move(key))) : std::nullopt;
}

std::string PublicKey::pem() const {
  // An Ed25519 key is 60 characters of base64, which is one line.
  return "-----BEGIN PUBLIC KEY-----\n" + to_base64(public_der(key_.get())) + "\n-----END PUBLIC KEY-----\n";
}

std::string PublicKey::id() const {
  return to_hex(as_bytes(sha256(public_der(key_.get()))));
}

bool PublicKey::verifies(std::string_view message, std::string_view signature) const {
  const Context context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const bool valid =
      context && EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key_.get()) == 1 &&
      EVP_DigestVerify(context.get(), bytes(signature), signature.size(), bytes(message), message.size()) ==
          1;
  ERR_clear_error();
  return valid;
}

std::optional<SigningKey> SigningKey::parse(std::string_view pem) {
  auto key = read_key(pem, PEM_read_bio_PrivateKey);
  return key ? std::optional(SigningKey(std::move(key))) : std::nullopt;
}

std::string SigningKey::sign(std::string_view message) const {
  const Context context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string signature(kSignatureBytes, '\0');
  std::size_t size = signature.size();
  if (!context || EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key_.get()) != 1 ||
      EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &size, bytes(message),
                     message.size()) != 1) {
    ERR_clear_error();
    throw std::runtime_error("could not make an Ed25519 signature");
  }
  return signature;
}

std::string signed_bytes(std::string_view type, std::string_view payload) {
  std::string text = "DSSEv1";
  for (const std::string_view part : {type, payload}) {
    text.append(" ").append(std::to_string(part.size())).append(" ").append(part);
  }
  return text;
}

std::string seal(std::string_view type, std::string_view payload, const SigningKey& key) {
  const Json signature = {{"keyid", key.public_key().id()},
                          {"sig", to_base64(key.sign(signed_bytes(type, payload)))}};
  return Json{
      {"payloadType", type}, {"payload", to_base64(payload)}, {"signatures", Json::array({signature})}}
      .dump();
}

std::string unseal(std::string_view envelope, std::string_view type, std::span<const PublicKey> keys) {
  const Json fields = parse_envelope(envelope);
  const std::string& stated_type = string_field(fields, "payloadType");
  std::string payload = base64_field(fields, "payload");
  const std::string message = signed_bytes(stated_type, payload);

  // The keyid is not signed, so it decides nothing.
  const bool is_signed = std::ranges::any_of(signatures_of(fields), [&](const std::string& signature) {
    return std::ranges::any_of(keys, [&](const PublicKey& key) { return key.verifies(message, signature); });
  });
  if (!is_signed) throw InvalidEnvelope("It was changed, or no trusted key signed it.");
  if (stated_type != type) throw InvalidEnvelope("It is signed, but has another payload type.");
  return payload;
}

}  // namespace erasure::core
