// Which texts a grammar allows, a byte at a time. tests/live/test_constraints.py holds the same against jsonschema.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "support/errors.h"
#include "support/resource_cap.h"
#include "text/grammar/automaton.h"
#include "text/grammar_support.h"
#include "text/tokenizer/utf8.h"

namespace treadle::test {
namespace {

using grammar::Automaton;
using Texts = std::initializer_list<std::string_view>;

Automaton::State read(Automaton& automaton, std::string_view text) {
  Automaton::State state = automaton.start();
  for (const char byte : text) {
    automaton.renew_budget();
    state = automaton.next(state, byte);
  }
  return state;
}

bool allows(const Grammar& grammar, std::string_view text) {
  Automaton automaton(grammar.rules());
  return automaton.is_complete(read(automaton, text));
}

bool can_start_with(const Grammar& grammar, std::string_view text) {
  Automaton automaton(grammar.rules());
  return read(automaton, text) != Automaton::kDead;
}

void expect_texts(const Grammar& grammar, Texts allowed, Texts refused) {
  for (const std::string_view text : allowed) EXPECT_TRUE(allows(grammar, text)) << text;
  for (const std::string_view text : refused) EXPECT_FALSE(allows(grammar, text)) << text;
}

template <class Kind>
void expect_error(std::string_view text, Texts phrases) {
  EXPECT_TRUE(throws<Kind>([&] { schema(text); }, phrases)) << text.substr(0, 200);
}

/// The pattern for each number below `count`, with commas between. {0} is the number and {1} the next.
std::string numbered(int count, std::string_view pattern) {
  std::string text;
  for (int i = 0; i < count; ++i) text += (i > 0 ? "," : "") + fmt::format(fmt::runtime(pattern), i, i + 1);
  return text;
}

/// A schema of `count` definitions that each refer to the next, down to an integer.
std::string chain(int count, std::string_view link) {
  return fmt::format(R"({{"$ref": "#/$defs/0", "$defs": {{{}, "{}": {{"type": "integer"}}}}}})",
                     numbered(count, fmt::format(R"("{{0}}": {})", link)), count);
}

TEST(JsonMode, FollowsTheSyntax) {
  expect_texts(
      schema("true"), {"null", "-0.5e+10", R"("a\n\u00e9")", R"([1, {"a":[]}, true])", "{\n\t\"\": {}\n}"},
      {"", "nul", "01", "1.", ".5", "+1", "1e", "NaN", "[1,]", R"({"a"})", R"({"a":1,})", "{a:1}", "[]]", " 1"});
  expect_texts(Grammar::json_object(), {"{}", R"({"a": [1]})"}, {"[]", "1", "{} "});
}

TEST(JsonMode, BoundsWhiteSpaceAndDigits) {
  const Grammar json = schema("true");
  EXPECT_TRUE(allows(json, "[\n" + std::string(40, ' ') + "]"));
  EXPECT_TRUE(allows(json, std::string(19, '9')));
  for (const std::string& stall : {"[\n" + std::string(41, ' '), std::string(20, '9'), "0." + std::string(21, '0')}) {
    EXPECT_FALSE(can_start_with(json, stall)) << stall;
  }
  for (const char* stall : {"[  ", "[\n\n", "[ \n", "{\"a\":  ", "1e100"}) EXPECT_FALSE(can_start_with(json, stall));
}

TEST(JsonSchema, StringsAreWellFormed) {
  const Grammar string = schema(R"({"type": "string"})");
  expect_texts(string, {R"("\ud83d\uDE00\/\u0000")", "\"\x7F\U0010FFFF\""},
               {R"("\ud83d")", R"("\ude00")", R"("\ud83d\u0041")", R"("\x41")", R"("\u12")", "\"\n\""});
  Automaton automaton(string.rules());
  for (int lead = 0x80; lead < 0x100; ++lead) {
    for (int second = 0x7F; second <= 0xC0; ++second) {
      for (const char* tail : {"", "\x80", "\xBF\xBF"}) {
        const std::string bytes = std::string{static_cast<char>(lead), static_cast<char>(second)} + tail;
        EXPECT_EQ(automaton.is_complete(read(automaton, '"' + bytes + '"')), utf8::valid_length(bytes) == bytes.size());
      }
    }
  }
}

TEST(JsonSchema, CountsCharactersAndNotBytes) {
  expect_texts(schema(R"({"type": "string", "minLength": 2, "maxLength": 3})"),
               {R"("ab")", R"("é漢😀")", R"("\n\ud83d\ude00\u00e9")"},
               {R"("😀")", R"("\ud83d\ude00")", R"("abcd")", R"("")"});
}

TEST(JsonSchema, RangesAgreeWithArithmetic) {
  const std::vector<int> bounds = {-1000, -101, -10, -1, 0, 1, 9, 10, 57, 99, 100, 305};
  for (const int low : bounds) {
    for (const int high : bounds) {
      if (low >= high) continue;
      const Grammar integers =
          schema(fmt::format(R"({{"type":"integer","minimum":{},"exclusiveMaximum":{}}})", low, high));
      const Grammar numbers =
          schema(fmt::format(R"({{"type":"number","exclusiveMinimum":{},"maximum":{}}})", low / 100.0, high / 100.0));
      Automaton whole(integers.rules());
      Automaton real(numbers.rules());
      for (int i = -1100; i <= 1100; ++i) {
        ASSERT_EQ(whole.is_complete(read(whole, std::to_string(i))), low <= i && i < high) << i << ' ' << low;
        ASSERT_EQ(real.is_complete(read(real, fmt::format("{}", i / 100.0))), low < i && i <= high) << i << ' ' << low;
      }
    }
  }
}

TEST(JsonSchema, BoundsHoldOnceANumberIsParsed) {
  expect_texts(schema(R"({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1})"),
               {"0.9999999999999999", "0.00000000000000000001"}, {"0.99999999999999999999", "0", "0.0", "-0", "1e1"});
  expect_texts(schema(R"({"type": "number", "exclusiveMinimum": 9007199254740992, "maximum": 9223372036854775807})"),
               {"9007199254740993", "9223372036854775807"},
               {"9007199254740992", "9007199254740993.0", "9223372036854775808"});
  expect_texts(schema(R"({"type": "integer", "minimum": 0.5, "maximum": 1e300})"), {"1", "9999999999999999999"},
               {"0", "1.5"});
}

TEST(JsonSchema, Objects) {
  expect_texts(schema(R"({"properties": {"a": {}, "b": {"type": ["integer", "null"]}, "c": {}}, "required": ["b"]})"),
               {R"({"b":1})", R"({"a":[],"b":null,"c":2})", "{\n  \"b\": 1,\n  \"c\": 2\n}"},
               {"{}", R"({"a":1})", R"({"b":"1"})", R"({"b":1,"b":1})", R"({"b":1,"d":1})", R"({,"b":1})", "1"});
  expect_texts(
      schema(R"({"properties": {"é": {"type": "null"}, "éa": false}, "required": ["r"],
                          "additionalProperties": {"type": "integer"}})"),
      {R"({"r":1})", R"({"é":null,"r":1,"è":2,"éab":3,"":4})"},
      {R"({"r":null})", R"({"r":1,"é":2})", R"({"r":1,"\u00e9":2})", R"({"r":1,"éa":2})", R"({"r":1,"x":""})"});
}

TEST(JsonSchema, Arrays) {
  expect_texts(schema(R"({"type": "array", "items": {"type": "boolean"}, "minItems": 2, "maxItems": 3})"),
               {"[true,false]", "[ true, true, true ]"}, {"[]", "[true]", "[true,1]", "[true,true,true,true]"});
  for (const char* tuple : {R"({"type": "array", "prefixItems": [{"const": 1}, {"const": 2}], "items": false})",
                            R"({"type": "array", "items": [{"const": 1}, {"const": 2}], "additionalItems": false})"}) {
    expect_texts(schema(tuple), {"[]", "[1]", "[1,2]"}, {"[2]", "[1,2,3]"});
    EXPECT_FALSE(can_start_with(schema(tuple), "[1,2,"));
  }
}

TEST(JsonSchema, KeywordsSideBySideAllHold) {
  expect_texts(schema(R"({"enum": ["a\"", "long", 1, 7.5, null, [1, "x"], {"k": {}}], "maxLength": 2, "minimum": 2})"),
               {R"("a\"")", "7.5", "null", R"([1, "x"])", R"({"k": {}})"},
               {R"("long")", "1", "[1]", R"({"k":{"a":1}})"});
  expect_texts(schema(R"({"$ref": "#/$defs/a~1b%20c", "maximum": 5, "anyOf": [{"maximum": 2}, {"minimum": 4}],
                          "allOf": [{"type": "integer"}], "$defs": {"a/b c": {"minimum": 2}, "unused": {"not": {}}}})"),
               {"2", "4", "5"}, {"1", "3", "6", "4.5"});
}

TEST(JsonSchema, OneOfNeedsOptionsThatExcludeEachOther) {
  const std::string pets = R"("type": "object", "oneOf": [{"properties": {"is": {"const": "cat"}}},
                                                          {"properties": {"is": {"enum": ["dog"]}}}])";
  expect_texts(schema("{" + pets + R"(, "discriminator": {"propertyName": "is"}})"), {R"({"is":"dog"})"}, {"{}"});
  expect_error<UnsupportedError>("{" + pets + "}", {"schema: oneOf", "option 1"});
  expect_error<UnsupportedError>(R"({"oneOf": [{"type": "number"}, {"type": "integer"}]})", {"oneOf"});
  expect_error<UnsupportedError>(R"({"oneOf": [{"const": 1}, {"const": 1.0}]})", {"oneOf"});
}

TEST(JsonSchema, Formats) {
  expect_texts(schema(R"({"type": "string", "format": "date-time"})"),
               {R"("2024-02-29T23:59:59Z")", R"("2000-02-29T00:00:00.125-05:30")"},
               {R"("1900-02-29T00:00:00Z")", R"("2023-04-31T00:00:00Z")", R"("2023-01-01T24:00:00Z")"});
}

TEST(JsonSchema, APartFindsItsReferencesInTheRoot) {
  const JsonValue root =
      JsonValue::parse(R"({"properties": {"p": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"const": 3}}})", "tool");
  expect_texts(Grammar::json_schema(root.at("properties").at("p"), root), {"3"}, {"4"});
}

TEST(JsonSchema, NothingIsBegunThatCannotBeFinished) {
  const Grammar grammar = schema(R"({"anyOf": [{"type": "null"},
      {"type": "object", "properties": {"a": {}, "self": {"$ref": "#/anyOf/1"}}, "required": ["self"]},
      {"type": "array", "minItems": 2, "prefixItems": [{}], "items": false}]})");
  EXPECT_TRUE(allows(grammar, "null"));
  EXPECT_FALSE(can_start_with(grammar, "{"));
  EXPECT_FALSE(can_start_with(grammar, "["));
}

TEST(JsonSchema, NamesWhatItCannotEnforce) {
  for (const char* keyword : {"pattern", "not", "if", "multipleOf", "uniqueItems", "minProperties", "maxlength"}) {
    expect_error<UnsupportedError>(fmt::format(R"({{"properties": {{"a": {{"anyOf": [{{"{}": true}}]}}}}}})", keyword),
                                   {fmt::format("schema: properties.a.anyOf[0].{} ", keyword)});
  }
  expect_error<UnsupportedError>(R"({"$ref": "#/$defs/A", "$defs": {"A": {"format": "email"}}})",
                                 {"schema: $defs.A.format", "email"});
  expect_error<UnsupportedError>(R"({"format": "date", "maxLength": 5})", {"schema: format"});
  expect_error<UnsupportedError>(R"({"$ref": "other.json"})", {"schema: $ref", "other.json"});
  expect_error<UnsupportedError>(R"({"items": {"$id": "other.json"}})", {"schema: items.$id"});
}

TEST(JsonSchema, NamesWhatIsMalformed) {
  for (const auto& [keyword, value] : std::vector<std::pair<std::string, std::string>>{{"type", R"("text")"},
                                                                                       {"type", "{}"},
                                                                                       {"minLength", "-1"},
                                                                                       {"maxItems", "1.5"},
                                                                                       {"minimum", "NaN"},
                                                                                       {"required", "[1]"},
                                                                                       {"required", "true"},
                                                                                       {"properties", "[]"},
                                                                                       {"enum", "1"},
                                                                                       {"items", "null"},
                                                                                       {"discriminator", "1"},
                                                                                       {"$ref", R"("#/nothing")"},
                                                                                       {"$ref", "1"}}) {
    expect_error<FormatError>(fmt::format(R"({{"items": {{"{}": {}}}}})", keyword, value),
                              {"schema: items." + keyword});
  }
}

TEST(JsonSchema, NamesWhatNothingSatisfies) {
  const auto expect_cause = [](std::string_view part, std::string_view cause) {
    expect_error<ValueError>(fmt::format(R"({{"properties": {{"ok": {{}}, "a": {}}}, "required": ["ok", "a"]}})", part),
                             {"nothing satisfies", "schema: properties.a", cause});
  };
  expect_cause("false", "false");
  expect_cause(R"({"enum": []})", "enum");
  expect_cause(R"({"type": "string", "const": 1})", "const");
  expect_cause(R"({"type": "string", "minLength": 3, "maxLength": 2})", "minLength");
  expect_cause(R"({"type": "integer", "minimum": 1.2, "maximum": 1.8})", "minimum");
  expect_cause(R"({"type": "array", "minItems": 3, "maxItems": 2})", "minItems");
  expect_cause(R"({"type": "array", "minItems": 1, "items": {"$ref": "#/properties/a"}})", "without end");
}

TEST(HostileSchema, LeftRecursionIsRefused) {
  expect_error<ValueError>(R"({"$ref": "#"})", {"defined by itself"});
  expect_error<ValueError>(R"({"anyOf": [{"type": "null"}, {"allOf": [{"$ref": "#"}]}]})", {"defined by itself"});
}

TEST(HostileSchema, HugeCountsCostNothing) {
  const ResourceCap cap;
  const Grammar grammar = schema(R"({"type": "array", "minItems": 1000000000000, "maxItems": 1e30,
                                     "items": {"type": "string", "maxLength": 18446744073709551615}})");
  EXPECT_LT(grammar.rules().nodes.size(), 200U);
  EXPECT_TRUE(can_start_with(grammar, R"(["a", "b",)"));
  EXPECT_FALSE(can_start_with(grammar, R"(["a", "b"])"));
}

TEST(HostileSchema, NestedChoicesDoNotMultiply) {
  const ResourceCap cap;
  EXPECT_TRUE(allows(schema(chain(30, R"({{"anyOf": [{{"$ref": "#/$defs/{1}"}}, {{"$ref": "#/$defs/{1}"}}]}})")), "1"));
  // Each bracket opens either kind of array, so the text has 2^500 readings.
  const Grammar arrays = schema(R"({"anyOf": [{"type": "array", "items": {"$ref": "#"}, "maxItems": 1},
                                              {"type": "array", "items": {"$ref": "#"}, "maxItems": 2}]})");
  EXPECT_TRUE(allows(arrays, std::string(500, '[') + std::string(499, ']') + ",[]]"));
  EXPECT_FALSE(allows(arrays, std::string(500, '[') + std::string(499, ']') + ",[],[]]"));
}

TEST(HostileSchema, LimitsAreNamed) {
  const ResourceCap cap;
  expect_error<LimitError>(R"({"enum": [)" + numbered(20'000, "{0}") + "]}", {"20000"});
  expect_error<LimitError>(R"({"const": ")" + std::string(250'000, 'a') + "\"}", {"250000"});
  // The root's own $ref is one level.
  EXPECT_TRUE(allows(schema(chain(63, R"({{"$ref": "#/$defs/{1}"}})")), "1"));
  expect_error<LimitError>(chain(64, R"({{"$ref": "#/$defs/{1}"}})"), {"64 levels"});
  expect_error<LimitError>(
      R"({"allOf": [)" + numbered(40, R"({{"anyOf": [{{"minimum": {0}}}, {{"maximum": {0}}}]}})") + "]}",
      {"combinations"});
  EXPECT_TRUE(allows(schema(R"({"enum": [)" + numbered(19'000, "{0}") + "]}"), "18999"));
  EXPECT_TRUE(can_start_with(schema(chain(3000, R"({{"type": "array", "items": {{"$ref": "#/$defs/{1}"}}}})")), "[[["));
}

TEST(HostileSchema, TooManyReadingsFailTheReply) {
  const ResourceCap cap;
  const Grammar grammar = schema(R"({"type": "array", "items": {"$ref": "#"}, "anyOf": [)" +
                                 numbered(1500, R"({{"maxItems": {1}}})") + "]}");
  EXPECT_TRUE(throws<LimitError>([&] { allows(grammar, "[[]]"); }, {"too many ways"}));
}

TEST(Grammar, PartsCombine) {
  const Grammar call =
      Grammar::sequence({Grammar::literal("<"), schema(R"({"type": "integer"})"), Grammar::literal(">")});
  const Grammar calls = Grammar::sequence({Grammar::choice({Grammar::literal(""), Grammar::literal("go ")}), call,
                                           Grammar::repeat(Grammar::sequence({Grammar::literal("\n"), call}))});
  expect_texts(calls, {"<1>", "go <1>\n<-22>\n<3>"}, {"", "go ", "<1>\n", "<1><2>", "<a>"});
  EXPECT_TRUE(throws<ValueError>([] { Grammar::choice({}); }));
  EXPECT_TRUE(throws<ValueError>([] { Grammar::repeat(Grammar::literal("")); }));
  EXPECT_TRUE(throws<ValueError>([] { Grammar::literal("\xFF"); }));
  EXPECT_TRUE(throws<ValueError>([] { Grammar::text_through(""); }));
}

TEST(Grammar, FreeTextStopsAtTheFirstEnd) {
  for (const std::string end : {"a", "aa", "aéa", "éaéè", "aaé"}) {
    const Grammar grammar = Grammar::text_through(end);
    Automaton automaton(grammar.rules());
    std::vector<std::string> texts = {""};
    for (std::size_t i = 0; i < 3000; ++i) {
      const std::string text = texts[i];
      const bool ends_first = text.ends_with(end) && text.find(end) == text.size() - end.size();
      ASSERT_EQ(automaton.is_complete(read(automaton, text)), ends_first) << text << " through " << end;
      for (const char* letter : {"a", "é", "è"}) texts.push_back(text + letter);
    }
    EXPECT_FALSE(can_start_with(grammar, "\xC3x"));
  }
}

}  // namespace
}  // namespace treadle::test
