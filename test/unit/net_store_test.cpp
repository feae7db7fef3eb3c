#include <gtest/gtest.h>

#include "erasure/net/s3_keys.hpp"
#include "scripted_service.hpp"

namespace erasure::net {
namespace {

Purge purge_of(const char* target) {
  return {target, "workspace", "1", "delete", "files"};
}

const Purge kPrefix = purge_of(R"({"bucket": "files", "prefix": "t/1/"})");
const Purge kDocuments = purge_of(R"({"index": "docs", "field": "tenant", "value": "1"})");

Reply listing(const std::string& root, const std::string& entries, bool truncated = false) {
  return reply(200, "<" + root + "><IsTruncated>" + (truncated ? "true" : "false") + "</IsTruncated>" +
                        entries + "</" + root + ">");
}

Reply versions(const std::vector<std::string>& keys, bool truncated = false) {
  std::string entries;
  for (const std::string& key : keys)
    entries += "<Version><Key>" + key + "</Key><VersionId>v</VersionId></Version>";
  return listing("ListVersionsResult", entries, truncated);
}

Reply refused(const std::string& code) {
  return reply(200, "<DeleteResult><Error><Key>t/1/a</Key><Code>" + code + "</Code></Error></DeleteResult>");
}

const Reply kNoUploads = listing("ListMultipartUploadsResult", "");
const Reply kDeleted = reply(200, "<DeleteResult/>");

TEST(S3, OnlyAWholeEmptyListingIsProof) {
  EXPECT_EQ(ScriptedService(Kind::kS3).run(kPrefix, {kNoUploads, versions({})}).status, Status::kDone);
  for (const Reply& other :
       {reply(200), reply(200, "<html/>"), reply(200, "<ListVersionsResult/>"), reply(404),
        reply(200, "<ListVersionsResult><IsTruncated>false</IsTruncated>"), versions({}, true)}) {
    const Status status = ScriptedService(Kind::kS3).run(kPrefix, {kNoUploads, other}).status;
    EXPECT_TRUE(status == Status::kRetry || status == Status::kPermanent) << other.body;
  }
}

TEST(S3, NeverDeletesAKeyOutsideThePrefix) {
  ScriptedService service(Kind::kS3);
  const Outcome outcome =
      service.run(kPrefix, {kNoUploads, versions({"t/1/a", "t/10/a"}), kDeleted, kNoUploads, versions({})});
  EXPECT_EQ(outcome.status, Status::kDone);
  EXPECT_EQ(outcome.processed, 1);
  EXPECT_EQ(service.requests[2].body.find("t/10/a"), std::string::npos);
}

TEST(S3, AnErrorInsideA200IsAFailure) {
  const auto after = [](const Reply& result) {
    return ScriptedService(Kind::kS3).run(
        kPrefix, {kNoUploads, versions({"t/1/a"}), result, kNoUploads, versions({"t/1/a"})});
  };
  EXPECT_EQ(after(refused("InternalError")).status, Status::kRetry);
  EXPECT_EQ(after(refused("SlowDown")).status, Status::kThrottled);
  EXPECT_EQ(after(refused("AccessDenied")).status, Status::kBlocked);
  EXPECT_EQ(after(refused("t/1/a")).error_class, "delete_failed");
  EXPECT_EQ(after(kDeleted).error_class, "objects_remain");
}

TEST(S3, YieldsAtTheEndOfItsSlice) {
  ScriptedService service(Kind::kS3);
  service.time_limit = {};
  const Outcome outcome =
      service.run(kPrefix, {kNoUploads, versions({"t/1/a"}, true), kDeleted, versions({"t/1/b"}), kDeleted});
  EXPECT_EQ(outcome.status, Status::kMore);
  EXPECT_EQ(outcome.processed, 1);
}

TEST(S3, ListsObjectsWhereAStoreHasNoVersions) {
  ScriptedService service(Kind::kS3, R"(, "path_style": false)");
  const Outcome outcome =
      service.run(kPrefix, {kNoUploads, reply(501, "<Error><Code>NotImplemented</Code></Error>"),
                            listing("ListBucketResult", "<Contents><Key>t/1/a</Key></Contents>"), kDeleted,
                            kNoUploads, listing("ListBucketResult", "")});
  EXPECT_EQ(outcome.status, Status::kDone);
  EXPECT_EQ(service.requests[2].origin, "https://files.service.test");
  EXPECT_EQ(service.requests[2].target, "/?encoding-type=url&list-type=2&max-keys=1000&prefix=t%2F1%2F");
  EXPECT_EQ(service.requests[3].body.find("VersionId"), std::string::npos);
}

TEST(S3, ReportsTheKeysThatWentBesideOneThatStays) {
  const Outcome outcome = ScriptedService(Kind::kS3).run(
      DeleteObjects{R"({"bucket": "files"})", {"t/1/a", "t/1/b"}},
      {kNoUploads, versions({"t/1/a"}), versions({"t/1/b", "t/1/bb"}), refused("AccessDenied"), kNoUploads,
       versions({"t/1/a"}), versions({"t/1/bb"}), refused("AccessDenied"), kNoUploads, versions({"t/1/a"})});
  EXPECT_EQ(outcome.status, Status::kBlocked);
  EXPECT_EQ(outcome.gone_keys, std::vector<std::string>{"t/1/b"});
}

TEST(S3, AnUploadThatCompletesBetweenTwoListingsIsNotMissed) {
  // Only what the last listing shows is certain, and uploads turn into objects.
  for (const Purge& work : {kPrefix, purge_of(R"({"bucket": "files", "key": "t/1/a"})")}) {
    ScriptedService service(Kind::kS3);
    EXPECT_EQ(service.run(work, {kNoUploads, versions({})}).status, Status::kDone);
    EXPECT_TRUE(service.requests.back().target.ends_with("versions="));
  }
}

TEST(S3, AValueThatIsAUrlDoesNotPassForAnAbsentObject) {
  for (const char* value :
       {"https://cdn.test/a", "HTTPS://cdn.test/a", "s3a://files/a", "gs://files/a", "//cdn.test/a",
        " https://cdn.test/a", "arn:aws:s3:::files/a", R"(["a"])", R"({"key": "a"})"}) {
    const Outcome outcome = ScriptedService(Kind::kS3).run(DeleteObjects{R"({"bucket": "files"})", {value}},
                                                           {kNoUploads, versions({}), versions({})});
    EXPECT_EQ(outcome.error_class, "not_an_object_key") << value;
  }
  const DeleteObjects cached{R"({"bucket": "files"})", {"cache/https://cdn.test/a"}};
  EXPECT_EQ(ScriptedService(Kind::kS3).run(cached, {kNoUploads, versions({}), versions({})}).status,
            Status::kDone);
}

TEST(S3, OnlyAnOddValueCostsFurtherListings) {
  using Keys = std::set<std::string>;
  EXPECT_EQ(keys_meant_by("t/1/report 2.pdf", "files"), Keys());
  EXPECT_EQ(keys_meant_by("t/a%2Bb+c", "files"), (Keys{"t/a%2Bb c", "t/a+b c", "t/a+b+c"}));
  for (const char* undecodable : {"100%", "100%de.png", "a%00"})
    EXPECT_EQ(keys_meant_by(undecodable, "files"), Keys()) << undecodable;
}

TEST(S3, ABucketThatIsNoHostNameGoesInThePath) {
  for (const std::string bucket : {"a.b", "Files", "my_files"}) {
    ScriptedService service(Kind::kS3, R"(, "path_style": false)");
    service.run(DeleteObjects{R"({"bucket": ")" + bucket + R"("})", {}}, {});
    EXPECT_EQ(service.requests.at(0).origin, "https://service.test");
    EXPECT_TRUE(service.requests.at(0).target.starts_with("/" + bucket + "?"));
  }
}

Reply mapping(const std::string& field) {
  return reply(200, R"({"docs": {"mappings": {"properties": {"tenant": )" + field + "}}}}");
}

Reply counted(int count, int failed = 0, int successful = 2) {
  return reply(200, R"({"count": )" + std::to_string(count) + R"(, "_shards": {"total": 2, "successful": )" +
                        std::to_string(successful) + R"(, "failed": )" + std::to_string(failed) + "}}");
}

Outcome search(std::deque<Reply> replies) {
  replies.push_front(mapping(R"({"type": "keyword"})"));
  return ScriptedService(Kind::kElasticsearch).run(kDocuments, std::move(replies));
}

TEST(OpenSearch, AZeroCountNeedsEveryShard) {
  EXPECT_EQ(search({counted(0), counted(0)}).status, Status::kDone);
  EXPECT_EQ(search({counted(0, 1), counted(0)}).error_class, "shard_failed");
  EXPECT_EQ(search({counted(0), counted(0, 1)}).error_class, "shard_failed");
  EXPECT_EQ(search({counted(0), counted(0, 0, 1)}).error_class, "shard_failed");
}

TEST(OpenSearch, AFailureInsideA200IsAFailure) {
  for (const char* result :
       {R"({"deleted": 1, "timed_out": false, "failures": [{}]})",
        R"({"deleted": 1, "timed_out": true, "failures": []})",
        R"({"deleted": 0, "timed_out": false, "failures": [], "version_conflicts": 1})"}) {
    EXPECT_EQ(search({counted(0), counted(1), reply(200, result), counted(0), counted(0)}).status,
              Status::kRetry);
  }
}

TEST(OpenSearch, RefusesAFieldWhoseEqualityIsLoose) {
  for (const char* field :
       {R"({"type": "text"})", R"({"type": "double"})", R"({"type": "keyword", "normalizer": "n"})",
        R"({"type": "keyword", "ignore_above": 0})", R"({"properties": {}})"}) {
    EXPECT_EQ(ScriptedService(Kind::kOpensearch).run(kDocuments, {mapping(field)}).error_class,
              "field_not_exact");
  }
}

TEST(OpenSearch, AuthenticatesAsItsSettingsSay) {
  const auto authorization = [](Kind kind, const std::string& more) {
    ScriptedService service(kind, more);
    service.secret = "key";
    service.run(Probe(), {});
    return service.requests.at(0).headers["authorization"];
  };
  EXPECT_EQ(authorization(Kind::kOpensearch, ""), "Basic ZXJhc2VyOmtleQ==");
  EXPECT_EQ(authorization(Kind::kElasticsearch, ""), "ApiKey key");
  EXPECT_NE(authorization(Kind::kOpensearch, R"(, "access_key_id": "id", "region": "eu-west-1")")
                .find("/eu-west-1/es/aws4_request"),
            std::string::npos);
}

const Reply kIndex = reply(200, R"({"primaryKey": "id"})");
const Reply kNoDocuments = reply(200, R"({"results": [], "total": 0})");
const Reply kQueued = reply(202, R"({"taskUid": 7})");
const Reply kSucceeded = reply(200, R"({"status": "succeeded"})");

TEST(Meilisearch, ADocumentThatAQueuedTaskGivesToAnotherStays) {
  ScriptedService service(Kind::kMeilisearch);
  EXPECT_EQ(service.run(kDocuments, {kQueued, kSucceeded, kIndex, kNoDocuments}).status, Status::kDone);
  EXPECT_EQ(service.requests.at(0).body, "[]");
}

TEST(Meilisearch, AFailedTaskIsAFailure) {
  const Outcome outcome = ScriptedService(Kind::kMeilisearch)
                              .run(kDocuments, {kQueued, reply(200, R"({"status": "processing"})"),
                                                reply(200, R"({"status": "failed"})"), kIndex, kNoDocuments});
  EXPECT_EQ(outcome.error_class, "delete_failed");
}

TEST(Meilisearch, DocumentsThatOutliveTheirTaskAreAFailure) {
  const Reply found = reply(200, R"({"results": [{"id": 5, "tenant": [1, 2]}], "total": 1})");
  const Outcome outcome =
      ScriptedService(Kind::kMeilisearch)
          .run(kDocuments, {kQueued, kSucceeded, kIndex, found, kQueued, kSucceeded, kIndex, found});
  EXPECT_EQ(outcome.error_class, "documents_remain");
}

TEST(Meilisearch, ATaskIsFollowedAcrossSlices) {
  ScriptedService service(Kind::kMeilisearch);
  service.time_limit = {};
  const Reply waiting = reply(200, R"({"status": "enqueued"})");
  EXPECT_EQ(service.run(kDocuments, {kQueued, waiting}).status, Status::kMore);
  EXPECT_EQ(service.run(kDocuments, {waiting}).status, Status::kMore);
  EXPECT_EQ(service.run(kDocuments, {kSucceeded, kIndex, kNoDocuments}).status, Status::kDone);
}

}  // namespace
}  // namespace erasure::net
