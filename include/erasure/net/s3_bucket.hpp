// The S3 calls that a purge needs, on one bucket.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "erasure/net/session.hpp"

namespace erasure::net {

// A version, a delete marker or an unfinished upload.
struct S3Entry {
  std::string key;
  std::string id;  // of the version or the upload; empty in a store without versions

  bool operator==(const S3Entry&) const = default;
};

struct S3Page {
  std::vector<S3Entry> entries;
  std::optional<S3Entry> next;  // where the next page starts, if there is one
};

class S3Bucket {
 public:
  static constexpr std::size_t kMaxKeys = 1000;                 // of a page, and of a bulk delete
  static constexpr const char* kNotAKey = "not_an_object_key";  // an error class

  S3Bucket(Session& session, std::string name) : session_(session), name_(std::move(name)) {}

  // Ends if the store knows the key, even one that may not list buckets.
  static Async<> probe(Session& session);

  // Both give only entries that start with the prefix.
  Async<S3Page> list_versions(std::string prefix, std::string after_key, std::size_t max_keys);
  Async<S3Page> list_uploads(std::string prefix, S3Entry after);

  // Both count what went as processed. What the store would not delete is noted in refusal.
  Async<> delete_versions(std::vector<S3Entry> versions);
  Async<> abort_upload(S3Entry upload);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::optional<Failure>& refusal() const { return refusal_; }

 private:
  Async<Reply> send(const char* method, const std::string& key, const std::string& query,
                    std::string body = {});
  Async<> delete_one(const S3Entry& entry, const char* id_name);
  void note_refusal(std::string_view code, std::string_view message);

  Session& session_;
  std::string name_;
  bool lists_versions_ = true;
  bool is_minio_ = false;
  std::optional<Failure> refusal_;
};

}  // namespace erasure::net
