#include "server/errors.h"

#include <gtest/gtest.h>

#include <new>
#include <string>

namespace treadle::server {
namespace {

TEST(Errors, HaveOpenAisShape) {
  const Response response = error_response(ApiError(404, "no \"x\"", "model_not_found", "model"));
  EXPECT_EQ(response.status, 404);
  EXPECT_EQ(response.body, R"({"error":{"message":"no \"x\"","type":"invalid_request_error",)"
                           R"("param":"model","code":"model_not_found"}})");
  EXPECT_EQ(error_response(DeviceError("a\n\xFF")).body,
            R"({"error":{"message":"a\\n\\xFF","type":"server_error","param":null,"code":null}})");
}

TEST(Errors, BlameTheClientOnlyForItsInput) {
  EXPECT_EQ(status_of(LimitError("")), 400);
  EXPECT_EQ(status_of(UnsupportedError("")), 400);
  EXPECT_EQ(status_of(IndexError("")), 400);
  EXPECT_EQ(status_of(ShapeError("")), 500);
  EXPECT_EQ(status_of(std::out_of_range("")), 500);
  EXPECT_EQ(status_of(MemoryError("")), 503);
  EXPECT_EQ(status_of(std::bad_alloc()), 503);
}

JsonValue parse(const std::string& body) { return parse_body({.body = body}); }

TEST(ParseBody, LimitsDepth) {
  const auto nested = [](int depth) {
    return "{\"a\":" + std::string(depth - 1, '[') + std::string(depth - 1, ']') + "}";
  };
  EXPECT_EQ(parse(nested(64)).dump(), nested(64));
  EXPECT_THROW(parse(nested(65)), LimitError);
  const std::string brackets(100, '[');
  EXPECT_EQ(parse(R"({"a":"\\","b":"\"NaN)" + brackets + "\"}").get<std::string>("b"), "\"NaN" + brackets);
}

TEST(ParseBody, TakesOnlyAnObjectInStandardJson) {
  for (const char* body : {"", "[]", "{", "{} {}", R"({"a":NaN})", R"({"a":-Infinity})", R"({"a":"\ud800"})"}) {
    EXPECT_THROW(parse(body), FormatError) << body;
  }
}

}  // namespace
}  // namespace treadle::server
