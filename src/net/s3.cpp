// S3 and the stores that speak its API. Something is gone only when a fresh listing does not show it.
#include <algorithm>
#include <list>
#include <map>
#include <set>

#include "erasure/net/kinds.hpp"
#include "erasure/net/s3_bucket.hpp"
#include "erasure/net/s3_keys.hpp"

namespace erasure::net {
namespace {

using Entries = std::vector<S3Entry>;
using Keys = std::set<std::string>;

constexpr std::size_t kDeletesInFlight = 4;
constexpr std::size_t kKeysPerRound = 200;
constexpr std::size_t kFirstPageOfKey = 8;

Failure why_they_remain(const S3Bucket& bucket) {
  return bucket.refusal().value_or(Failure(Status::kRetry, "objects_remain",
                                           "The store still lists objects that it reported as deleted."));
}

// Aborts the unfinished uploads under a prefix: all of them, or those of the given keys. Returns how many it
// saw. Objects are listed after this, or an upload that completed in between would be in neither list.
Async<std::size_t> abort_uploads(S3Bucket& bucket, const std::string& prefix, const Keys* only) {
  std::size_t seen = 0;
  std::optional<S3Entry> next = S3Entry();
  while (next) {
    const S3Page page = co_await bucket.list_uploads(prefix, *next);
    for (const S3Entry& upload : page.entries) {
      if (only != nullptr && !only->contains(upload.key)) continue;
      ++seen;
      co_await bucket.abort_upload(upload);
    }
    next = page.next;
  }
  co_return seen;
}

// Deletes pages while it lists the next ones, to the end of the prefix or of the slice. Returns whether it
// got to the end.
Async<bool> delete_pages(Session& session, S3Bucket& bucket, const std::string& prefix, S3Page page) {
  std::list<Async<>> deletes;
  for (;;) {
    deletes.push_back(bucket.delete_versions(std::move(page.entries)));
    if (deletes.size() >= kDeletesInFlight) {
      Async<>& oldest = deletes.front();
      co_await oldest;
      deletes.pop_front();
    }
    // With nothing deleted yet it goes on, or a run of locked objects would hide those behind it.
    if (!page.next || (session.slice_is_over() && session.outcome().processed > 0)) break;
    page = co_await bucket.list_versions(prefix, page.next->key, S3Bucket::kMaxKeys);
  }
  for (Async<>& pending : deletes) co_await pending;
  co_return !page.next;
}

Async<Status> purge_prefix(Session& session, S3Bucket& bucket, const std::string& prefix) {
  const std::int64_t& processed = session.outcome().processed;
  std::optional<Entries> previous;
  for (;;) {
    const std::int64_t before = processed;
    const std::size_t uploads = co_await abort_uploads(bucket, prefix, nullptr);
    S3Page page = co_await bucket.list_versions(prefix, "", S3Bucket::kMaxKeys);
    if (page.entries.empty() && !page.next && uploads == 0) co_return Status::kDone;
    // The same first page again is either locked, with progress behind it, or not really being deleted.
    if (page.entries == previous && !bucket.refusal()) throw why_they_remain(bucket);
    previous = page.entries;

    const bool reached_end = co_await delete_pages(session, bucket, prefix, std::move(page));
    if (processed == before) throw why_they_remain(bucket);
    if (!reached_end || session.slice_is_over()) co_return Status::kMore;
  }
}

struct Listed {
  Entries versions;
  bool is_folder = false;
};

// A key sorts before all that merely start with it, so a short page usually holds all its versions. A slash
// sorts before letters and digits, so it also shows whether objects lie below the key.
Async<Listed> list_key(S3Bucket& bucket, std::string key) {
  S3Page page = co_await bucket.list_versions(key, "", kFirstPageOfKey);
  if (page.next && (page.entries.empty() || page.entries.back().key == key)) {
    page = co_await bucket.list_versions(key, "", S3Bucket::kMaxKeys);
    if (page.next && page.entries.empty()) throw Failure(Status::kRetry, "unexpected_reply");
  }
  const std::string folder = key.ends_with('/') ? key : key + "/";
  Listed listed;
  for (S3Entry& entry : page.entries) {
    listed.is_folder = listed.is_folder || entry.key.starts_with(folder);
    if (entry.key == key) listed.versions.push_back(std::move(entry));
  }
  co_return listed;
}

// A value that only refers to an object would find nothing and pass for done. That object is not deleted on a
// guess, because it may be another's. Returns nullopt for such a value.
Async<std::optional<Entries>> versions_named_by(S3Bucket& bucket, std::string value, bool is_first_look) {
  if (is_never_a_key(value)) co_return std::nullopt;
  try {
    Listed listed = co_await list_key(bucket, value);
    if (!listed.versions.empty() || !is_first_look) co_return std::move(listed.versions);
    if (listed.is_folder) co_return std::nullopt;
    for (const std::string& key : keys_meant_by(value, bucket.name())) {
      const Listed meant = co_await list_key(bucket, key);
      if (!meant.versions.empty()) co_return std::nullopt;
    }
    co_return Entries();
  } catch (const Failure& failure) {
    if (failure.error_class != S3Bucket::kNotAKey) throw;
  }
  co_return std::nullopt;
}

std::string common_prefix(const Keys& keys) {
  const std::string& first = *keys.begin();
  const std::string& last = *keys.rbegin();
  std::string common(first.begin(),
                     std::mismatch(first.begin(), first.end(), last.begin(), last.end()).first);
  // Cut at a slash, and so never inside a character.
  if (keys.size() > 1) common.resize(common.rfind('/') + 1);
  return common;
}

// Lists the keys side by side. Those with no version and no upload move from `keys` to the outcome, and
// values that are no keys are taken out.
Async<Entries> find_versions(Session& session, S3Bucket& bucket, Keys& keys, bool is_first_look) {
  const std::string prefix = common_prefix(keys);
  const std::size_t uploads = co_await abort_uploads(bucket, prefix, &keys);

  std::map<std::string, Async<std::optional<Entries>>> listings;
  for (const std::string& key : keys) listings.emplace(key, versions_named_by(bucket, key, is_first_look));
  Entries found;
  for (auto& [key, listing] : listings) {
    const std::optional<Entries> versions = co_await listing;
    if (!versions) {
      keys.erase(key);
    } else if (versions->empty() && uploads == 0) {
      keys.erase(key);
      session.outcome().gone_keys.push_back(key);
    } else {
      found.insert(found.end(), versions->begin(), versions->end());
    }
  }
  co_return found;
}

// Returns false if the store keeps an object.
Async<bool> delete_round(Session& session, S3Bucket& bucket, Keys keys) {
  std::optional<Entries> previous;
  for (;;) {
    const Entries found = co_await find_versions(session, bucket, keys, !previous);
    if (keys.empty()) co_return true;
    if (found == previous) co_return false;
    for (auto first = found.begin(); first != found.end();) {
      const auto last = first + std::min<std::ptrdiff_t>(found.end() - first, S3Bucket::kMaxKeys);
      Entries batch(std::exchange(first, last), last);
      co_await bucket.delete_versions(std::move(batch));
    }
    previous = found;
  }
}

// A round is small enough to end within a slice at the service's rate.
std::size_t round_size(const Service& service) {
  if (service.max_per_second <= 0) return kKeysPerRound;
  return std::clamp<std::size_t>(static_cast<std::size_t>(service.max_per_second), 1, kKeysPerRound);
}

Async<Status> delete_keys(Session& session, S3Bucket& bucket, const std::vector<std::string>& keys) {
  std::vector<std::string>& gone = session.outcome().gone_keys;
  bool all_gone = true;
  for (auto next = keys.begin(); next != keys.end();) {
    if (session.slice_is_over() && !gone.empty()) co_return Status::kMore;
    Keys round;
    for (; next != keys.end() && round.size() < round_size(session.service()); ++next) {
      // No object has an empty name, and as a prefix it would list the whole bucket.
      if (next->empty()) {
        gone.push_back(*next);
      } else {
        round.insert(*next);
      }
    }
    if (round.empty()) continue;
    const bool round_gone = co_await delete_round(session, bucket, std::move(round));
    all_gone = all_gone && round_gone;
  }
  if (!all_gone) throw why_they_remain(bucket);
  // This comes last, so that resolve gives up these values and no proper key.
  if (Keys(gone.begin(), gone.end()) != Keys(keys.begin(), keys.end())) {
    // What they seemed to name may have been among the others.
    if (!gone.empty()) co_return Status::kMore;
    throw Failure(
        Status::kPermanent, S3Bucket::kNotAKey,
        "A value is not an object's exact key, but a URL, a folder, a list or another spelling of one. "
        "Those from a column wait in erasure.object_keys.");
  }
  co_return Status::kDone;
}

Async<Status> purge(Session& session, const Purge& work) {
  const Json target = Json::parse(work.target);
  S3Bucket bucket(session, target_member(target, "bucket"));
  if (target["key"].exists()) {
    const std::vector<std::string> keys(1, target_member(target, "key"));
    co_return co_await delete_keys(session, bucket, keys);
  }
  const std::string prefix = target_member(target, "prefix");
  co_return co_await purge_prefix(session, bucket, prefix);
}

Async<Status> delete_objects(Session& session, const DeleteObjects& work) {
  S3Bucket bucket(session, target_member(Json::parse(work.target), "bucket"));
  if (work.keys.empty()) co_await bucket.list_versions("", "", 1);
  co_return co_await delete_keys(session, bucket, work.keys);
}

}  // namespace

const Driver kS3Driver = {.probe = S3Bucket::probe, .purge = purge, .delete_objects = delete_objects};

}  // namespace erasure::net
