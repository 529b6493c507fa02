#include "server/http/guards.h"

#include <gtest/gtest.h>

#include "server/errors.h"

namespace treadle::server {
namespace {

Request with(const char* name, const char* value) { return {.headers = {{name, value}}}; }

Request from(const char* origin) { return {.headers = {{"host", "localhost:8080"}, {"origin", origin}}}; }

TEST(Guards, TakeAnyWholeKey) {
  const Guards guards({.api_keys = {"first", "second"}}, true);
  for (const char* value : {"Bearer first", "bearer  second"}) {
    EXPECT_NO_THROW(guards.check_key(with("authorization", value))) << value;
  }
  for (const char* value : {"", "Bearer", "Bearer ", "Bearer firs", "Bearer first1", "Bearer First", "Basic first"}) {
    EXPECT_THROW(guards.check_key(with("authorization", value)), ApiError) << value;
  }
  EXPECT_NO_THROW(guards.check_key(with("x-api-key", "second")));
  EXPECT_THROW(guards.check_key(with("x-api-key", "third")), ApiError);
}

TEST(Guards, RefuseForeignHostsOnLoopbackOnly) {
  const HttpOptions options{.allowed_hosts = {"Proxy.test"}};
  for (const char* host : {"LocalHost", "a.localhost:1", "127.0.0.1:8080", "127.1.2.3", "[::1]:80", "proxy.test:443"}) {
    EXPECT_NO_THROW(Guards(options, true).check_host(with("host", host))) << host;
  }
  for (const char* host : {"", "a.test", "localhost.a.test", "127.0.0.1.a.test", "localhost:1@a.test", "192.0.2.1"}) {
    EXPECT_THROW(Guards(options, true).check_host(with("host", host)), ApiError) << host;
    EXPECT_NO_THROW(Guards(options, false).check_host(with("host", host))) << host;
  }
}

TEST(Guards, CompareWholeOrigins) {
  const Guards guards({.allowed_origins = {"https://App.test:443/"}}, true);
  EXPECT_TRUE(guards.check_origin(from("http://localhost:8080")).empty());
  EXPECT_EQ(guards.check_origin(from("https://app.test")).at(0).second, "https://app.test");
  for (const char* origin : {"null", "", "http://localhost:8081", "http://app.test", "https://app.test.a.test"}) {
    EXPECT_THROW(guards.check_origin(from(origin)), ApiError) << origin;
    EXPECT_FALSE(Guards({.allowed_origins = {"*"}}, true).check_origin(from(origin)).empty()) << origin;
  }
}

TEST(Guards, RefuseOptionsThatCouldNeverMatch) {
  for (const char* key : {"", "key\n"}) EXPECT_THROW(Guards({.api_keys = {key}}, true), ValueError);
  for (const char* origin : {"app.test", "https://app.test/page", "https://*.app.test"}) {
    EXPECT_THROW(Guards({.allowed_origins = {origin}}, true), ValueError) << origin;
  }
}

}  // namespace
}  // namespace treadle::server
