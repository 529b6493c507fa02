#include "server/http/exchange.h"

#include <gtest/gtest.h>

#include "support/errors.h"

namespace treadle::server {
namespace {

using test::throws;

class Answering : public testing::Test {
 protected:
  std::shared_ptr<Exchange> exchange_ = std::make_shared<Exchange>(HttpLimits().unsent_bytes, [] {});
  Responder client_{exchange_};
};

TEST_F(Answering, AWholeAnswerCannotFollowAnEvent) {
  client_.send_event("a");
  EXPECT_TRUE(throws<ValueError>([&] { client_.send_json("{}"); }, {"cannot follow"}));
  client_.finish();
  EXPECT_EQ(exchange_->take().events, "data: a\n\n");
}

TEST_F(Answering, WhatIsNoExceptionIsStillAnError) {
  client_.fail(std::make_exception_ptr(7));
  EXPECT_EQ(exchange_->take().head.value().status, 500);
}

TEST(HttpServer, RefusesOptionsThatMakeNoSense) {
  EXPECT_TRUE(throws<ValueError>([] { HttpServer({.port = 65536}, {}); }, {"0 to 65535"}));
  const HttpOptions long_headers{.port = 0, .limits = {.header_bytes = (64 << 10) + 1}};
  EXPECT_TRUE(throws<ValueError>([&] { HttpServer(long_headers, {}); }, {"at most 65536"}));
}

}  // namespace
}  // namespace treadle::server
