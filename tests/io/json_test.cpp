#include <cmath>
#include <limits>

#include "io/fixtures.h"
#include "support/resource_cap.h"

namespace treadle {
namespace {

using namespace std::string_literals;
using test::throws;

JsonValue parse(std::string_view text) { return JsonValue::parse(text, "config.json"); }

TEST(Json, KeepsValuesAndTheOrderOfKeys) {
  const std::string text = R"({"z":[1,-2,2.5,[],{}],"a":{"y":null,"b":true},"":"\n","big":18446744073709551615})";
  EXPECT_EQ(parse(text).dump(), text);
  EXPECT_EQ(parse(" 7 ").as<int>(), 7);
}

TEST(Json, GivesARepeatedKeyItsFirstPlaceAndLastValue) {
  EXPECT_EQ(parse(R"({"a":1,"b":{"a":2},"a":3,"c":4,"a":[5]})").dump(), R"({"a":[5],"b":{"a":2},"c":4})");
}

TEST(Json, ReadsAnObjectOfHalfAMillionKeys) {
  std::string text = "{";
  for (int i = 500'000; i > 0; --i) text += fmt::format("\"token{0}\":{0},", i);
  text.back() = '}';
  EXPECT_EQ(parse(text).dump(), text);
}

TEST(Json, ReadsTheNumbersThatOnlyPythonWrites) {
  const JsonValue root = parse(R"({"s": "NaN \" null \\", "none": null, "x": [NaN, Infinity, -Infinity], "z": null})");
  const auto numbers = root.get<std::vector<float>>("x");
  EXPECT_TRUE(std::isnan(numbers.at(0)));
  EXPECT_EQ(numbers.at(1), std::numeric_limits<float>::infinity());
  EXPECT_EQ(numbers.at(2), -std::numeric_limits<float>::infinity());
  EXPECT_EQ(root.get<std::string>("s"), "NaN \" null \\");
  EXPECT_FALSE(root.contains("none") || root.contains("z"));
}

TEST(Json, NamesTheLineOfAnError) {
  for (const std::string& rest : {"}"s, "\"b\": tru}"s, "\"b\": \"x\ny\"}"s, "\"b\": 1e999}"s, "\"b\": 1}\0x"s, ""s}) {
    EXPECT_TRUE(
        throws<FormatError>([&] { parse("{\n\"a\": NaN,\n" + rest); }, {"config.json: line 3 is not valid JSON"}));
  }
}

TEST(Json, LimitsNesting) {
  const test::ResourceCap cap;
  const std::string deepest = std::string(kMaxJsonDepth, '[') + std::string(kMaxJsonDepth, ']');
  EXPECT_EQ(parse(deepest).dump(), deepest);
  EXPECT_TRUE(throws<LimitError>([&] { parse("[" + deepest + "]"); }, {"config.json", "128"}));
  EXPECT_TRUE(throws<LimitError>([] { parse(std::string(1'000'000, '[')); }));
}

TEST(Json, LimitsLength) {
  const std::string text(kMaxJsonBytes + 1, ' ');
  EXPECT_TRUE(throws<LimitError>([&] { parse(text); }, {"config.json is larger than the limit"}));
}

TEST(Json, ReadsFilesAsPeopleSaveThem) {
  const test::ScratchFolder folder;
  for (const std::string& bytes : {"\uFEFF\r\n{\"a\":\r\n1}\r\n"s, "\xFF\xFE{\0\"\0a\0\"\0:\0001\0}\0"s}) {
    EXPECT_EQ(JsonValue::read(folder.write("config.json", bytes)).dump(), R"({"a":1})");
  }
}

TEST(JsonValue, TakesAnIntegerHoweverItIsSpelled) {
  EXPECT_EQ(parse("[4096, 4096.0, 4.096e3, -1]").as<std::vector<int>>(), (std::vector{4096, 4096, 4096, -1}));
  for (const char* text : {"1.5", "2147483648", "-2147483649", "1e30", "NaN", "Infinity", "true", "\"1\""}) {
    EXPECT_TRUE(throws<FormatError>([&] { parse(text).as<int>(); }, {"must be an integer"})) << text;
  }
  EXPECT_TRUE(throws<FormatError>([] { parse("9223372036854775808").as<std::int64_t>(); }));
}

TEST(JsonValue, ErrorsNameTheFileAndTheKey) {
  const JsonValue rope = parse(R"({"rope": {"factors": [1, "two"], "type": null}})").at("rope");
  EXPECT_EQ(rope.get_or<std::string>("type", "default"), "default");
  EXPECT_TRUE(throws<FormatError>([&] { rope.get<int>("type"); }, {"config.json: rope.type is missing"}));
  EXPECT_TRUE(throws<FormatError>([&] { rope.get<std::vector<double>>("factors"); },
                                  {"config.json: rope.factors[1] must be a number, not \"two\""}));
  EXPECT_TRUE(throws<FormatError>([&] { rope.at("factors").at("x"); }, {"rope.factors must be an object"}));
}

}  // namespace
}  // namespace treadle
