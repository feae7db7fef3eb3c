// Meilisearch. Its filters fold case and compare numbers as floats, so a filter only finds candidates: each
// is checked for the exact value, and deleted by its id.
#include <algorithm>

#include "erasure/core/text.hpp"
#include "erasure/net/auth.hpp"
#include "erasure/net/kinds.hpp"

namespace erasure::net {
namespace {

constexpr int kPageSize = 5000;
constexpr std::size_t kMaxValueLength = 250;  // longer ones are indexed in part

Failure refusal(const Json& error, Failure otherwise) {
  const std::optional<std::string> code = error["code"].string();
  if (code == "index_not_found") return {Status::kPermanent, "index_not_found"};
  if (code == "invalid_document_filter") {
    return {Status::kPermanent, "field_not_found",
            "The field is not among the index's filterable attributes."};
  }
  if (code == "task_not_found") return {Status::kRetry, "delete_failed", "The task's record is gone."};
  if (code == "no_space_left_on_device") return {Status::kRetry, "disk_full"};
  return otherwise;
}

Async<Reply> authorize_and_send(Session& session, Request request) {
  request.max_reply = kLargeReply;
  if (session.service().secret.empty()) return session.send(std::move(request));
  return send_with_key(session, std::move(request));
}

// Returns a reply that has the member `proof`.
Async<Json> call(Session& session, Request request, const char* proof) {
  const Reply reply = co_await authorize_and_send(session, std::move(request));
  Json result = Json::parse(reply.body);
  if (reply.status >= 300 || !result[proof].exists()) throw refusal(result, unexpected(reply));
  co_return result;
}

// Whether the field, which may be nested or a list, holds exactly this value.
bool holds(const Json& json, std::string_view field, const std::string& value) {
  if (json.is_array()) {
    const std::vector<Json> items = json.items();
    return std::any_of(items.begin(), items.end(),
                       [&](const Json& item) { return holds(item, field, value); });
  }
  if (field.empty()) return json.string().value_or(json.dump()) == value;
  if (json[field].exists()) return holds(json[field], "", value);
  const std::size_t dot = field.find('.');
  return dot != std::string_view::npos && holds(json[field.substr(0, dot)], field.substr(dot + 1), value);
}

class Purger {
 public:
  Purger(Session& session, const Purge& work)
      : session_(session), followed_key_(session.task().operation_id + work.target) {
    const Json target = Json::parse(work.target);
    index_path_ = "/indexes/" + core::url_encode(target_member(target, "index"));
    field_ = target_member(target, "field");
    value_ = target_member(target, "value");
    if (value_.size() > kMaxValueLength || value_.find_first_of("\"\\") != std::string::npos) {
      throw Failure(Status::kPermanent, "value_not_exact",
                    "The value is too long, or holds a quote or a backslash.");
    }
  }

  // Tasks run in order, so the first one deletes nothing: once it has ended, every document that was queued
  // before it can be seen, with the owner that it was last given.
  Async<Status> run() {
    std::vector<std::string> ids;
    std::int64_t task = 0;
    if (auto followed = session_.channel().followed.extract(followed_key_)) {
      task = followed.mapped();
    } else {
      task = co_await queue_deletion(ids);
    }
    for (;;) {
      const bool ended = co_await follow(task);
      if (!ended) break;
      std::vector<std::string> found = co_await find_ids();
      if (found.empty() && session_.outcome().processed == 0) co_await check_nested_field();
      if (found.empty()) co_return Status::kDone;
      if (found == ids) throw Failure(Status::kRetry, "documents_remain");
      ids = std::move(found);
      task = co_await queue_deletion(ids);
      if (session_.slice_is_over()) break;
    }
    session_.channel().followed[followed_key_] = task;
    co_return Status::kMore;
  }

 private:
  // Returns the task's uid.
  Async<std::int64_t> queue_deletion(const std::vector<std::string>& ids) {
    const std::string body = "[" + core::join(ids, ",") + "]";
    const Json queued = co_await call(
        session_, session_.request("POST", index_path_ + "/documents/delete-batch", body), "taskUid");
    co_return queued["taskUid"].integer().value_or(-1);
  }

  // False if the slice ends first.
  Async<bool> follow(std::int64_t uid) {
    for (;;) {
      {
        Gate::Pass pause(session_.channel().polls);
        co_await pause;
      }
      const Json task =
          co_await call(session_, session_.request("GET", "/tasks/" + std::to_string(uid)), "status");
      const std::optional<std::string> status = task["status"].string();
      if (status == "succeeded") {
        session_.outcome().processed +=
            std::clamp<std::int64_t>(task["details"]["deletedDocuments"].integer().value_or(0), 0, kPageSize);
        co_return true;
      }
      if (status != "enqueued" && status != "processing") {
        throw refusal(task["error"],
                      Failure(Status::kRetry, "delete_failed", "The task failed or was cancelled."));
      }
      if (session_.slice_is_over()) co_return false;
    }
  }

  // Nothing, if the filter names a field that is not filterable.
  Async<std::optional<std::int64_t>> count(std::string filter) {
    const std::string body = "{\"filter\":" + json_quote(filter) + ",\"limit\":0}";
    const Reply reply = co_await authorize_and_send(
        session_, session_.request("POST", index_path_ + "/documents/fetch", body));
    const Json page = Json::parse(reply.body);
    if (page["code"].string() == "invalid_document_filter") co_return std::nullopt;
    if (reply.status >= 300 || !page["total"].integer()) throw refusal(page, unexpected(reply));
    co_return page["total"].integer();
  }

  // Any name below a filterable object is filterable too, so a misspelt one matches nothing without an error.
  Async<> check_nested_field() {
    const std::size_t dot = field_.rfind('.');
    if (dot == std::string::npos) co_return;
    const std::string parent = "\"" + field_.substr(0, dot) + "\"";
    const auto holders = co_await count("\"" + field_ + "\" EXISTS");
    if (holders != 0) co_return;
    const auto parents =
        co_await count(parent + " EXISTS AND " + parent + " IS NOT NULL AND " + parent + " IS NOT EMPTY");
    if (parents > 0) {
      throw Failure(Status::kPermanent, "field_not_found",
                    "No document has the field, though some have its parent.");
    }
  }

  // As JSON values.
  Async<std::vector<std::string>> find_ids() {
    const Json index = co_await call(session_, session_.request("GET", index_path_), "primaryKey");
    const std::string id_field = index["primaryKey"].string().value_or(field_);
    const std::string body = "{\"filter\":" + json_quote("\"" + field_ + "\" = \"" + value_ + "\"") +
                             ",\"fields\":[" + json_quote(id_field) + "," + json_quote(field_) +
                             "],\"limit\":" + std::to_string(kPageSize) + "}";
    const Json page =
        co_await call(session_, session_.request("POST", index_path_ + "/documents/fetch", body), "total");

    std::vector<std::string> ids;
    for (const Json& document : page["results"].items()) {
      if (!holds(document, field_, value_)) {
        throw Failure(Status::kPermanent, "value_not_exact",
                      "Meilisearch takes another value for this one, such as one that differs only in case.");
      }
      Json id = document[id_field];
      if (!id.exists()) id = nested_member(document, id_field);
      ids.push_back(id.dump());
    }
    if (ids.empty() && page["total"].integer() != 0) throw Failure(Status::kPermanent, "unexpected_reply");
    co_return ids;
  }

  static Json nested_member(Json json, const std::string& path) {
    for (const std::string_view name : core::split(path, '.')) json = json[name];
    if (!json.exists()) throw Failure(Status::kPermanent, "unexpected_reply");
    return json;
  }

  Session& session_;
  std::string followed_key_;
  std::string index_path_;
  std::string field_;
  std::string value_;
};

Async<> probe(Session& session) {
  co_await call(session, session.request("GET", "/indexes?limit=1"), "results");
}

Async<Status> purge(Session& session, const Purge& work) {
  Purger purger(session, work);
  co_return co_await purger.run();
}

}  // namespace

const Driver kMeilisearchDriver = {.probe = probe, .purge = purge};

}  // namespace erasure::net
