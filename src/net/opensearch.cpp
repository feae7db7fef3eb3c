// OpenSearch and Elasticsearch.
#include <algorithm>
#include <set>

#include "erasure/core/text.hpp"
#include "erasure/net/auth.hpp"
#include "erasure/net/kinds.hpp"

namespace erasure::net {
namespace {

// Bounded rounds need no background task, whose record in the cluster would keep the subject.
constexpr std::string_view kDeleteRound = "/_delete_by_query?conflicts=proceed&max_docs=5000";
// A pattern that matches nothing, or matches a closed index, is an error.
constexpr std::string_view kStrict = "?allow_no_indices=false&expand_wildcards=open%2Cclosed";

Async<Reply> authorize_and_send(Session& session, Request request) {
  const Service& service = session.service();
  if (!service.access_key_id.empty()) return send_signed(session, std::move(request), "es");
  if (!service.secret.empty()) {
    request.headers["authorization"] = service.username.empty()
                                           ? "ApiKey " + session.secret()
                                           : basic_authorization(service.username, session.secret());
  }
  return session.send(std::move(request));
}

Async<Json> call(Session& session, const char* method, const std::string& path, const std::string& body) {
  Request request = session.request(method, path, body);
  request.max_reply = kLargeReply;
  const Reply reply = co_await authorize_and_send(session, std::move(request));
  Json result = reply.json_if(200);
  if (result.is_object()) co_return result;
  const std::optional<std::string> error = Json::parse(reply.body)["error"]["type"].string();
  if (error == "index_not_found_exception") throw Failure(Status::kPermanent, "index_not_found");
  if (error == "index_closed_exception") throw Failure(Status::kBlocked, "index_closed");
  if (error == "cluster_block_exception" || !Json::parse(reply.body)["failures"].items().empty()) {
    throw Failure(Status::kRetry, "delete_failed", "The index refused the change. It may be read-only.");
  }
  throw unexpected(reply);
}

std::string index_path(const std::string& index, std::string_view action) {
  return "/" + core::url_encode(index) + "/" + std::string(action) + std::string(kStrict);
}

void check_shards(const Json& result) {
  const Json shards = result["_shards"];
  if (shards["failed"].integer() != 0) throw Failure(Status::kRetry, "shard_failed");
}

Async<std::int64_t> count(Session& session, const std::string& index, const std::string& query) {
  const Json refreshed = co_await call(session, "POST", index_path(index, "_refresh"), "");
  check_shards(refreshed);
  const Json result = co_await call(session, "POST", index_path(index, "_count"), query);
  check_shards(result);
  // A shard with no copy that is up is left out of the count without failing it.
  const std::optional<std::int64_t> found = result["count"].integer();
  if (!found || result["_shards"]["successful"].integer() != result["_shards"]["total"].integer()) {
    throw Failure(Status::kRetry, "shard_failed");
  }
  co_return *found;
}

Failure not_exact(const std::string& why) {
  return {Status::kPermanent, "field_not_exact", why};
}

Json find_field(Json mapping, const std::string& field) {
  if (mapping["properties"][field].exists()) return mapping["properties"][field];
  for (const std::string_view name : core::split(field, '.')) {
    if (mapping["type"].string() == "nested")
      throw not_exact("A term query cannot see into a nested object.");
    mapping = mapping["properties"][name].exists() ? mapping["properties"][name] : mapping["fields"][name];
  }
  return mapping;
}

// A term query must find every document with this value, and no other.
void check_exact(const Json& field, const std::string& value) {
  static const std::set<std::string> kIntegers = {"long", "integer", "short", "byte", "unsigned_long"};
  const std::string type = field["type"].string().value_or("");
  if (kIntegers.contains(type)) {
    const std::optional<std::int64_t> number = core::parse_integer(value);
    if (!number || std::to_string(*number) != value)
      throw not_exact("The field holds integers, and the value is none.");
  } else if (type != "keyword" && type != "constant_keyword") {
    throw not_exact("Name a keyword or integer field, such as the .keyword field of a text field.");
  }
  if (field["normalizer"].string()) throw not_exact("The field's normalizer makes different values equal.");
  if (field["ignore_above"].integer().value_or(INT64_MAX) < static_cast<std::int64_t>(value.size())) {
    throw not_exact("The value is longer than the field's ignore_above.");
  }
}

// A misspelt field would delete nothing and count nothing.
Async<> check_mapping(Session& session, const std::string& index, const std::string& field,
                      const std::string& value) {
  const Json mappings = co_await call(session, "GET", index_path(index, "_mapping"), "");
  const Failure missing(Status::kPermanent, "field_not_found", "An index does not map the target's field.");
  std::vector<std::string> unmapped;
  const std::map<std::string, Json> indices = mappings.members();
  for (const auto& [name, settings] : indices) {
    if (!settings["mappings"].is_object()) throw Failure(Status::kPermanent, "unexpected_reply");
    const Json mapping = find_field(settings["mappings"], field);
    if (mapping.exists()) {
      check_exact(mapping, value);
    } else {
      unmapped.push_back(name);
    }
  }
  if (unmapped.size() == indices.size()) throw Failure(missing);
  // One of several indices may be too new to have a mapping.
  for (const std::string& name : unmapped) {
    const std::int64_t documents = co_await count(session, name, "{}");
    if (documents > 0) throw Failure(missing);
  }
}

Async<> probe(Session& session) {
  const Json banner = co_await call(session, "GET", "/", "");
  if (!banner["version"]["number"].string()) throw Failure(Status::kPermanent, "unexpected_reply");
}

Async<Status> purge(Session& session, const Purge& work) {
  const Json target = Json::parse(work.target);
  const std::string index = target_member(target, "index");
  const std::string field = target_member(target, "field");
  const std::string value = target_member(target, "value");
  co_await check_mapping(session, index, field, value);

  const std::string query = R"({"query":{"term":{)" + json_quote(field) + ":" + json_quote(value) + "}}}";
  const std::string path = "/" + core::url_encode(index) + std::string(kDeleteRound);
  std::int64_t& processed = session.outcome().processed;
  for (;;) {
    const std::int64_t left = co_await count(session, index, query);
    if (left == 0) co_return Status::kDone;
    if (processed > 0 && session.slice_is_over()) co_return Status::kMore;

    const Json result = co_await call(session, "POST", path, query);
    const std::int64_t deleted =
        std::clamp<std::int64_t>(result["deleted"].integer().value_or(0), 0, INT32_MAX);
    processed += deleted;
    if (!result["failures"].items().empty() || result["timed_out"].boolean() != false) {
      throw Failure(Status::kRetry, "delete_failed", "The engine could not delete some documents.");
    }
    if (deleted == 0)
      throw Failure(Status::kRetry, "documents_remain", "The documents keep being rewritten.");
  }
}

}  // namespace

const Driver kOpensearchDriver = {.probe = probe, .purge = purge};

}  // namespace erasure::net
