#include "erasure/net/s3_bucket.hpp"

#include <array>
#include <pugixml.hpp>
#include <sstream>

#include "erasure/core/crypto.hpp"
#include "erasure/core/text.hpp"
#include "erasure/net/auth.hpp"

namespace erasure::net {
namespace {

// A reply's root element, if it has the given name.
class Xml {
 public:
  Xml(const Reply& reply, const char* root_name) {
    if (document_.load_buffer(reply.body.data(), reply.body.size(),
                              pugi::parse_default | pugi::parse_ws_pcdata_single, pugi::encoding_utf8)) {
      root_ = document_.child(root_name);
    }
  }

  [[nodiscard]] pugi::xml_node root() const { return root_; }
  [[nodiscard]] std::string text(const char* name) const { return root_.child_value(name); }

 private:
  pugi::xml_document document_;
  pugi::xml_node root_;
};

struct KnownError {
  std::string_view code;
  Status status;
  const char* error_class;
};

constexpr std::array<KnownError, 17> kKnownErrors = {{
    {"SlowDown", Status::kThrottled, "throttled"},
    {"SlowDownRead", Status::kRetry, "store_unavailable"},
    {"SlowDownWrite", Status::kRetry, "store_unavailable"},
    {"InternalError", Status::kRetry, "store_unavailable"},
    {"ServiceUnavailable", Status::kRetry, "store_unavailable"},
    {"RequestTimeout", Status::kRetry, "timeout"},
    {"ExpiredToken", Status::kBlocked, "session_token_expired"},
    {"NoSuchBucket", Status::kPermanent, "bucket_not_found"},
    {"AccessDenied", Status::kPermanent, "access_denied"},
    {"InvalidAccessKeyId", Status::kPermanent, "access_key_unknown"},
    {"SignatureDoesNotMatch", Status::kPermanent, "signature_mismatch"},
    {"RequestTimeTooSkewed", Status::kPermanent, "clock_skewed"},
    {"AuthorizationHeaderMalformed", Status::kPermanent, "wrong_region"},
    {"PermanentRedirect", Status::kPermanent, "wrong_region"},
    {"KeyTooLongError", Status::kPermanent, S3Bucket::kNotAKey},
    {"XMinioInvalidObjectName", Status::kPermanent, S3Bucket::kNotAKey},
    {"XMinioInvalidResourceName", Status::kPermanent, S3Bucket::kNotAKey},
}};

std::optional<Failure> known_failure(std::string_view code) {
  for (const KnownError& error : kKnownErrors) {
    if (error.code == code) return Failure(error.status, error.error_class);
  }
  return std::nullopt;
}

std::string error_code(const Reply& reply) {
  return Xml(reply, "Error").text("Code");
}

Failure failure_of(const Reply& reply) {
  if (std::optional<Failure> failure = known_failure(error_code(reply))) {
    failure->wait = requested_wait(reply, std::time(nullptr));
    return *failure;
  }
  // S3 documents that a 200 can hold broken XML.
  return reply.status == 200 ? Failure(Status::kRetry, "unexpected_reply") : unexpected(reply);
}

bool is_from_minio(const Reply& reply) {
  return reply.header("server").starts_with("MinIO") || reply.headers.contains("x-minio-deployment-id");
}

std::string parameter(const char* name, const std::string& value) {
  return value.empty() ? "" : "&" + std::string(name) + "=" + core::url_encode(value);
}

struct ListingNames {
  const char* root;
  const char* id;
  const char* next_id;
};

S3Page read_page(const Reply& reply, const ListingNames& names, const std::string& prefix) {
  const Xml xml(reply, names.root);
  const std::string truncated = xml.text("IsTruncated");
  if (reply.status != 200 || (truncated != "true" && truncated != "false")) throw failure_of(reply);
  const bool encoded = xml.text("EncodingType") == "url";
  const auto decode = [&](const std::string& text) {
    std::optional<std::string> key = encoded ? core::url_decode(text) : text;
    if (!key) throw failure_of(reply);
    return *key;
  };

  S3Page page;
  S3Entry last;
  for (const pugi::xml_node node : xml.root().children()) {
    if (!node.child("Key")) continue;
    last = {decode(node.child_value("Key")), node.child_value(names.id)};
    if (last.key.starts_with(prefix)) page.entries.push_back(last);
  }
  if (truncated == "false") return page;
  page.next = xml.text("NextKeyMarker").empty()
                  ? last
                  : S3Entry{decode(xml.text("NextKeyMarker")), xml.text(names.next_id)};
  if (page.next->key.empty()) throw failure_of(reply);
  return page;
}

std::string delete_body(const std::vector<S3Entry>& versions) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("Delete");
  root.append_attribute("xmlns") = "http://s3.amazonaws.com/doc/2006-03-01/";
  root.append_child("Quiet").text() = "true";
  for (const S3Entry& version : versions) {
    pugi::xml_node object = root.append_child("Object");
    object.append_child("Key").text() = version.key.c_str();
    if (!version.id.empty()) object.append_child("VersionId").text() = version.id.c_str();
  }
  std::ostringstream body;
  document.save(body, "", pugi::format_raw);
  return body.str();
}

// XML cannot carry these, or would change them.
bool needs_own_request(const S3Entry& entry) {
  return core::has_control_character(entry.key) || core::contains(entry.key, "\xef\xbf\xbe") ||
         core::contains(entry.key, "\xef\xbf\xbf");
}

}  // namespace

Async<> S3Bucket::probe(Session& session) {
  const Reply reply = co_await send_signed(session, session.request("GET", "/"), "s3");
  const bool listed = reply.status == 200 && !Xml(reply, "ListAllMyBucketsResult").root().empty();
  if (!listed && error_code(reply) != "AccessDenied") throw failure_of(reply);
}

Async<Reply> S3Bucket::send(const char* method, const std::string& key, const std::string& query,
                            std::string body) {
  // A host name has no capitals and no underscore, and its certificate does not cover further dots.
  const bool in_path =
      session_.service().path_style || !core::is_word(name_, "-") || core::to_lower(name_) != name_;
  const std::string path =
      (in_path ? "/" + name_ : "") + (in_path && key.empty() ? "" : "/") + core::url_encode(key, "/");
  Request request = session_.request(method, query.empty() ? path : path + "?" + query, std::move(body));
  if (!in_path) request.origin.insert(request.origin.find("//") + 2, name_ + ".");
  request.headers.clear();
  if (!request.body.empty()) {
    request.headers["content-type"] = "application/xml";
    request.headers["content-md5"] = core::to_base64(core::md5(request.body));
  }
  request.max_reply = kLargeReply;
  return send_signed(session_, std::move(request), "s3");
}

// A page starts after a key, not a version: the version may be deleted by then. What that skips is left for
// the next listing.
Async<S3Page> S3Bucket::list_versions(std::string prefix, std::string after_key, std::size_t max_keys) {
  const std::string range = "&max-keys=" + std::to_string(max_keys) + parameter("prefix", prefix);
  if (lists_versions_) {
    const std::string query = "encoding-type=url" + parameter("key-marker", after_key) + range + "&versions=";
    const Reply reply = co_await send("GET", "", query);
    if (reply.status != 501 || error_code(reply) != "NotImplemented") {
      co_return read_page(reply, {"ListVersionsResult", "VersionId", "NextVersionIdMarker"}, prefix);
    }
    lists_versions_ = false;
  }
  const std::string query = "encoding-type=url&list-type=2" + range + parameter("start-after", after_key);
  const Reply reply = co_await send("GET", "", query);
  co_return read_page(reply, {"ListBucketResult", "VersionId", "NextVersionIdMarker"}, prefix);
}

Async<S3Page> S3Bucket::list_uploads(std::string prefix, S3Entry after) {
  // MinIO takes a prefix for a whole key, and lists all uploads without one.
  const std::string query = "encoding-type=url" + parameter("key-marker", after.key) +
                            parameter("prefix", is_minio_ ? "" : prefix) +
                            parameter("upload-id-marker", after.id) + "&uploads=";
  const Reply reply = co_await send("GET", "", query);
  if (!is_minio_ && is_from_minio(reply)) {
    is_minio_ = true;
    co_return co_await list_uploads(std::move(prefix), std::move(after));
  }
  S3Page page = read_page(reply, {"ListMultipartUploadsResult", "UploadId", "NextUploadIdMarker"}, prefix);
  if (page.next == after) throw failure_of(reply);
  co_return page;
}

Async<> S3Bucket::delete_versions(std::vector<S3Entry> versions) {
  for (const S3Entry& version : versions) {
    if (needs_own_request(version)) co_await delete_one(version, "versionId");
  }
  std::erase_if(versions, needs_own_request);
  if (versions.empty()) co_return;

  const Reply reply = co_await send("POST", "", "delete=", delete_body(versions));
  const Xml result(reply, "DeleteResult");
  if (reply.status != 200 || !result.root()) throw failure_of(reply);
  auto deleted = static_cast<std::int64_t>(versions.size());
  for (const pugi::xml_node error : result.root().children("Error")) {
    note_refusal(error.child_value("Code"), error.child_value("Message"));
    --deleted;
  }
  session_.outcome().processed += std::max<std::int64_t>(deleted, 0);
}

Async<> S3Bucket::abort_upload(S3Entry upload) {
  // Without the id, the request would delete the object of that name.
  if (upload.id.empty()) throw Failure(Status::kRetry, "unexpected_reply");
  co_await delete_one(upload, "uploadId");
}

Async<> S3Bucket::delete_one(const S3Entry& entry, const char* id_name) {
  const std::string query = entry.id.empty() ? "" : parameter(id_name, entry.id).substr(1);
  const Reply reply = co_await send("DELETE", entry.key, query);
  const Xml error(reply, "Error");
  if (reply.status == 204) {
    ++session_.outcome().processed;
  } else if (!error.root()) {
    throw failure_of(reply);
  } else if (error.text("Code") != "NoSuchUpload") {
    note_refusal(error.text("Code"), error.text("Message"));
  }
}

void S3Bucket::note_refusal(std::string_view code, std::string_view message) {
  const std::string text = core::to_lower(message);
  if (code == "ObjectLocked" || core::contains(text, "worm protected") ||
      core::contains(text, "object lock")) {
    refusal_.emplace(Status::kBlocked, "object_locked",
                     "An object is under a retention period or a legal hold.");
  } else if (code == "AccessDenied") {
    // Some stores say no more than this about a lock.
    refusal_.emplace(Status::kBlocked, "object_access_denied",
                     "An object is locked, or the key may not delete it.");
  } else {
    refusal_ =
        known_failure(code).value_or(Failure(Status::kRetry, "delete_failed", "The store kept an object."));
  }
}

}  // namespace erasure::net
