#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <unistd.h>

#include "erasure/net/client.hpp"

namespace erasure::net {
namespace {

using std::chrono::milliseconds;

// Its port takes connections and never answers.
class SilentServer {
 public:
  SilentServer() : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    EXPECT_TRUE(bind(socket_, generic, size) == 0 && listen(socket_, 64) == 0 &&
                getsockname(socket_, generic, &size) == 0);
    port_ = ntohs(address.sin_port);
  }
  ~SilentServer() { close(socket_); }
  SilentServer(const SilentServer&) = delete;
  SilentServer& operator=(const SilentServer&) = delete;

  [[nodiscard]] Service service(const std::string& more, const char* kind = "scim") const {
    return Service::parse(kind, R"({"secret": "key", "allow_local_http": true, "url": "http://127.0.0.1:)" +
                                    std::to_string(port_) + "\", " + more + "}");
  }

 private:
  int socket_;
  int port_ = 0;
};

class ClientTest : public testing::Test {
 protected:
  void submit(int count, milliseconds time_limit = std::chrono::minutes(1)) {
    for (int id = 0; id < count; ++id)
      client_.submit({id, "idp", "operation", DeleteAccount{"ann"}, time_limit});
  }

  std::vector<std::string> error_classes() {
    std::vector<std::string> classes;
    while (const std::optional<milliseconds> timeout = client_.timeout()) {
      pollfd watched{client_.descriptor(), POLLIN, 0};
      poll(&watched, 1, static_cast<int>(timeout->count()));
      for (const Outcome& outcome : client_.poll()) classes.push_back(outcome.error_class);
    }
    return classes;
  }

  SilentServer server_;
  std::string secret_ = "key";
  Client client_{[this](const std::string& /*name*/) { return secret_; }};
};

using Classes = std::vector<std::string>;

TEST_F(ClientTest, ASilentServerTimesOut) {
  client_.configure("idp", server_.service(R"("timeout_ms": 30, "max_concurrency": 2)"));
  submit(3);
  EXPECT_EQ(error_classes(), Classes(3, "timeout"));
}

TEST_F(ClientTest, ATaskThatNeverGotItsTurnIsOnlyThrottled) {
  client_.configure("idp", server_.service(R"("max_per_second": 0.1)"));
  submit(2, milliseconds(50));
  EXPECT_EQ(client_.capacity("idp"), 0U);
  EXPECT_GT(client_.throttled_for("idp"), milliseconds(0));
  EXPECT_EQ(error_classes(), (Classes{"timeout", "throttled"}));
}

TEST_F(ClientTest, TasksShareOneTokenRequestAndItsFailure) {
  // A second request would have to wait ten seconds, and end as throttled.
  client_.configure("idp",
                    server_.service(R"("timeout_ms": 30, "max_per_second": 0.1, "client_id": "c")", "auth0"));
  submit(5, milliseconds(5000));
  EXPECT_EQ(error_classes(), Classes(5, "timeout"));
}

TEST_F(ClientTest, AbandoningFreesEverything) {
  client_.configure("idp", server_.service(R"("max_concurrency": 4)"));
  submit(3);
  EXPECT_EQ(client_.capacity("idp"), 1U);
  submit(3);
  EXPECT_TRUE(client_.poll().empty());
  EXPECT_EQ(client_.capacity("idp"), 0U);
  client_.abandon_all();
  EXPECT_EQ(client_.pending(), 0U);
  EXPECT_EQ(client_.capacity("idp"), 4U);
  EXPECT_FALSE(client_.timeout());
}

TEST_F(ClientTest, TasksKeepTheirSettingsWhenTheServiceIsReplaced) {
  client_.configure("idp", server_.service(R"("timeout_ms": 30)"));
  submit(1);
  client_.configure("idp", server_.service(R"("timeout_ms": 30)", "meilisearch"));
  submit(1);
  EXPECT_EQ(error_classes(), (Classes{"wrong_kind", "timeout"}));
}

TEST_F(ClientTest, ASecretCannotAddAHeader) {
  client_.configure("idp", server_.service(R"("timeout_ms": 30)"));
  secret_ = "key\r\nhost: other";
  submit(1);
  EXPECT_EQ(error_classes(), Classes{"secret_malformed"});
}

}  // namespace
}  // namespace erasure::net
