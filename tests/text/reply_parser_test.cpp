#include <fmt/core.h>

#include <random>

#include "support/errors.h"
#include "support/resource_cap.h"
#include "text/chat_template.h"
#include "text/reply_support.h"

namespace treadle::test {
namespace {

using enum CallForm;

ReplyOptions two_tools() { return {.tools = {tool("f", R"({"properties": {"s": {"type": "string"}}})"), {"g", {}}}}; }

std::string parse(CallForm form, std::string_view text, ReplyOptions options = two_tools(),
                  std::string_view prompt = "") {
  return show(parse_every_way(make_plan(form, std::move(options), prompt), text));
}

std::string tagged(std::string_view inside) { return fmt::format("<tool_call>\n{}\n</tool_call>", inside); }

std::string xml_call(std::string_view key, std::string_view value) {
  return tagged(fmt::format("<function=f>\n<parameter={}>\n{}\n</parameter>\n</function>", key, value));
}

std::string repeated(std::string_view text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

const std::string kHermesCall = tagged(R"({"name": "g", "arguments": {}})");

/// In each form, a call of f with {"s": "é"}.
const std::vector<std::pair<CallForm, std::string>> kCalls = {
    {hermes, tagged(R"({"name": "f", "arguments": {"s": "é"}})")},
    {qwen_xml, xml_call("s", "é")},
    {llama3, R"(<|python_tag|>{"name": "f", "parameters": {"s": "é"}})"},
    {mistral_list, R"([TOOL_CALLS] [{"name": "f", "arguments": {"s": "é"}})"},
    {mistral_args, R"([TOOL_CALLS]f[ARGS]{"s": "é"})"},
    {mistral_ids, R"([TOOL_CALLS]f[CALL_ID]x[ARGS]{"s": "é"})"}};

TEST(Reasoning, ComesApartFromContent) {
  EXPECT_EQ(parse(unknown, " \n<think>\n a </b>\n\nc\n</think>\n\n  d \n", {}), "«a </b>\n\nc»  d \n");
  EXPECT_EQ(parse(unknown, "<think>\n\n</think>\n\nd", {}), "d");
  EXPECT_EQ(parse(unknown, "<think>a \n</thi", {}), "«a \n</thi»");
  EXPECT_EQ(parse(hermes, "<think>" + kHermesCall + "</think>\n" + kHermesCall), "«" + kHermesCall + "»‹g {}›");
}

TEST(Reasoning, OpensOnlyAtTheStart) {
  for (const char* text : {"", " \n", " <thin", "<thing>", "Use <think>a</think>."}) {
    EXPECT_EQ(parse(hermes, text), text);
    EXPECT_EQ(parse(unknown, text, {}), text);
  }
}

TEST(Reasoning, MayHaveBeenOpenedOrClosedByThePrompt) {
  EXPECT_EQ(parse(unknown, "a\n</think>\n\nb", {}, "assistant\n<think>\n"), "«a»b");
  EXPECT_EQ(parse(unknown, "\n<think>a</think>b", {}, "<think>"), "«a»b");
  EXPECT_EQ(parse(unknown, "<thi", {}, "<think>"), "«<thi»");
  EXPECT_EQ(parse(unknown, "<think>a", {}, "<think>\n\n</think>\n\n"), "<think>a");
  EXPECT_EQ(parse(unknown, "a", {}, "user: <think>\nassistant:"), "a");
}

TEST(Reasoning, GoesOnFromAContinuedMessage) {
  EXPECT_EQ(parse(unknown, " so</think>b", {.continued = "<think>And"}), "« so»b");
  EXPECT_EQ(parse(unknown, " <think>b", {.continued = "<think>a</think>And"}), " <think>b");
}

TEST(Calls, AreFoundAmongText) {
  for (const auto& [form, call] : kCalls) EXPECT_EQ(parse(form, "So <[ \n" + call + "\n"), R"(So <[‹f {"s": "é"}›)");
  EXPECT_EQ(parse(hermes, "a " + kHermesCall + "b" + kHermesCall), "a b‹g {}›‹g {}›");
  EXPECT_EQ(parse(hermes, kHermesCall + "\n b"), "b‹g {}›");
}

TEST(Calls, ComeOutAsSoonAsTheyAreWhole) {
  ReplyParser parser(make_plan(hermes, two_tools()), 1);
  EXPECT_EQ(show(parser.push("<think>a </")), "«a»");
  EXPECT_EQ(show(parser.push("think>b <tool")), "b");
  EXPECT_EQ(show(parser.push("s>")), " <tools>");
  EXPECT_EQ(show(parser.push(kHermesCall)), "‹g {}›");
  const ReplyDelta second = parser.push(kHermesCall);
  EXPECT_EQ(second.calls.at(0).index, 1);
  EXPECT_TRUE(parser.finish().empty());
}

TEST(Calls, ThatAreCutOffAreText) {
  for (const auto& [form, call] : kCalls) {
    for (std::size_t size = 0; size < call.size(); size = utf8::next(call, size)) {
      const std::string text = "So " + call.substr(0, size);
      EXPECT_EQ(show(parse_in_pieces(make_plan(form, two_tools()), text, 0, 1)), text);
    }
  }
}

TEST(Calls, OfUnknownToolsAreText) {
  for (const auto& [form, call] : kCalls) {
    EXPECT_EQ(parse(form, call, {.tools = {{"g", {}}}}), call);
    EXPECT_EQ(parse(form, call, {}), call);
  }
  const std::string quoting = xml_call("s", tagged("<function=g>\n</function>"));
  EXPECT_EQ(parse(qwen_xml, quoting, {.tools = {{"g", {}}}}), quoting);
}

TEST(Calls, ThatAreMalformedAreText) {
  for (const char* rest : {R"("arguments": {"a": NaN}})", R"("arguments": {"a": 1,}})", R"("arguments": {"a": 1e999}})",
                           R"("arguments": {"a": "\ud800"}})", "\"arguments\": {\"a\": \"\n\"}}", R"("arguments": []})",
                           R"("arguments": "{"})", R"("arguments": {]})", R"("arguments": {})", R"("id": "x"})",
                           R"("arguments": {}, "a": 1})", R"("name": "g", "arguments": {}})",
                           R"("arguments": {}, "parameters": {}})", R"("arguments": {}} more)"}) {
    const std::string text = tagged(std::string(R"({"name": "f", )") + rest);
    EXPECT_EQ(parse(hermes, text), text);
    EXPECT_EQ(parse(hermes, text + kHermesCall), text + "‹g {}›");
  }
  for (const std::string& text :
       {xml_call("s", "a\n</parameter>\n<parameter=s>\nb"), xml_call("s", "a\n<parameter=t>\nb"),
        xml_call("s", "a</parameter>b"), tagged("<function=f>")}) {
    EXPECT_EQ(parse(qwen_xml, text), text);
  }
  for (const char* text : {"[TOOL_CALLS]f[ARGS]{,}", "[TOOL_CALLS]f[ARGS][]", "[TOOL_CALLS]f{}"}) {
    EXPECT_EQ(parse(mistral_args, text), text);
  }
}

TEST(Calls, KeepTheirArgumentsAsWritten) {
  const std::string arguments = R"({"n":123456789012345678901234567890, "s": "\u00e9\\"})";
  EXPECT_EQ(parse(hermes, tagged(R"({"arguments": )" + arguments + R"( , "name": "f"})")), "‹f " + arguments + "›");
  EXPECT_EQ(parse(hermes, tagged(R"({"name": "f", "arguments": "{\"a\": 1}"})")), R"(‹f {"a": 1}›)");
}

TEST(Calls, OfLlamaNeedNoMarkerAtTheStartAndComeAlone) {
  const std::string call = R"({"type": "function", "name": "g", "parameters": {}})";
  EXPECT_EQ(parse(llama3, "\n" + call), "‹g {}›");
  EXPECT_EQ(parse(llama3, call + "<|python_tag|>" + call), "<|python_tag|>" + call + "‹g {}›");
  for (const std::string& text : {"Try " + call, std::string(R"({"name": "g"} )"), std::string("{x}")}) {
    EXPECT_EQ(parse(llama3, text), text);
  }
}

TEST(Calls, InAListComeOutUpToTheFirstFault) {
  const std::string start = R"([TOOL_CALLS][{"name": "g", "arguments": {}})";
  const std::string rest = R"(, {"name": "f", "arguments": {}}])";
  EXPECT_EQ(parse(mistral_list, start + rest), "‹g {}›‹f {}›");
  EXPECT_EQ(parse(mistral_list, start + rest, {.tools = {{"g", {}}}}), rest + "‹g {}›");
  EXPECT_EQ(parse(mistral_list, start + rest, {.tools = two_tools().tools, .several_calls = false}), rest + "‹g {}›");
}

TEST(Calls, AreNotLookedForInsideAResponseFormat) {
  const ReplyOptions options{.tools = two_tools().tools,
                             .content = Grammar::json_schema(JsonValue::parse("true", "schema"))};
  EXPECT_EQ(parse(mistral_args, R"(["[TOOL_CALLS]g[ARGS]{}"])", options), R"(["[TOOL_CALLS]g[ARGS]{}"])");
  EXPECT_EQ(parse(mistral_args, "[TOOL_CALLS]g[ARGS]{}", options), "‹g {}›");
}

TEST(Calls, HaveIdsThatDifferAndThatMistralAccepts) {
  const std::vector<ToolCall> calls =
      parse_every_way(make_plan(mistral_args, two_tools()), repeated("[TOOL_CALLS]g[ARGS]{}", 2)).calls;
  ASSERT_EQ(calls.size(), 2U);
  EXPECT_NE(calls[0].id, calls[1].id);
  EXPECT_EQ(std::ranges::count_if(calls[0].id, [](char byte) { return std::isalnum(byte) != 0; }), 9);
  EXPECT_EQ(calls[0].id.size(), 9U);
  const auto id = [](int seed) {
    return ReplyParser(make_plan(hermes, two_tools()), seed).push(kHermesCall).calls.at(0).id;
  };
  EXPECT_NE(id(1), id(2));
}

TEST(XmlArguments, AreTypedByTheSchema) {
  const auto typed = [](std::string_view schema, std::string_view value) {
    const std::string root = fmt::format(
        R"({{"$ref": "#/$defs/All", "$defs": {{"All": {{"properties": {{"a": {}}}}}, "Text": {{"type": "string"}}}}}})",
        schema);
    const ReplyDelta reply = parse_every_way(make_plan(qwen_xml, {.tools = {tool("f", root)}}), xml_call("a", value));
    if (reply.calls.empty()) return std::string("no call");
    return JsonValue::parse(reply.calls[0].arguments, "arguments").members().at(0).second.dump();
  };
  EXPECT_EQ(typed(R"({"type": "string", "pattern": "x"})", "12"), R"("12")");
  EXPECT_EQ(typed(R"({"type": "string"})", "\n a \n"), R"("\n a \n")");
  EXPECT_EQ(typed(R"({"$ref": "#/$defs/Text"})", "true"), R"("true")");
  EXPECT_EQ(typed(R"({"allOf": [{"type": ["string", "number"]}, {"const": "1"}]})", "1"), R"("1")");
  EXPECT_EQ(typed(R"({"enum": ["1", null]})", "1"), R"("1")");
  EXPECT_EQ(typed(R"({"anyOf": [{"type": "string"}, {"type": "null"}]})", "None"), "null");
  EXPECT_EQ(typed(R"({"type": ["string", "integer"]})", "2"), "2");
  EXPECT_EQ(typed(R"({"type": ["string", "integer"]})", "2.5"), R"("2.5")");
  EXPECT_EQ(typed(R"({"type": "boolean"})", " False "), "false");
  EXPECT_EQ(typed(R"({"type": "array"})", "[1,\n2]"), "[1,2]");
  EXPECT_EQ(typed(R"({"type": "number"})", "NaN"), "no call");
  EXPECT_EQ(typed(R"({"type": "number"})", R"(1, "b": 2)"), "no call");
  for (const char* anything : {"{}", "7", R"({"$ref": "#/none"})", R"({"$ref": "#/$defs/All/properties/a"})"}) {
    EXPECT_EQ(typed(anything, "1"), "1");
    EXPECT_EQ(typed(anything, "x"), R"("x")");
  }
  EXPECT_EQ(parse(qwen_xml, "<tool_call><function=f><parameter=s>1</parameter></function></tool_call>"),
            R"(‹f {"s": "1"}›)");
}

TEST(HostileReplies, GiveValidUtf8) { EXPECT_EQ(parse(hermes, "<think>a\xFF</think>\xF0\x9F"), "«a\uFFFD»\uFFFD"); }

TEST(HostileReplies, AreLimitedInDepth) {
  const ResourceCap cap;
  const auto calls = [](int depth) {
    const std::string text = "[TOOL_CALLS]f[ARGS]{\"a\": " + repeated("[", depth - 1) + repeated("]", depth - 1) + "}";
    return parse_in_pieces(make_plan(mistral_args, two_tools()), text, 0, 9).calls.size();
  };
  EXPECT_EQ(calls(kMaxJsonDepth), 1U);
  EXPECT_EQ(calls(kMaxJsonDepth + 1), 0U);
}

// Going back over what is held would take some 10^10 steps for each of these.
TEST(HostileReplies, OfGreatLengthComeBackWhole) {
  const std::vector<std::tuple<CallForm, std::string, std::string>> cases = {
      {hermes, "", " "},
      {hermes, "", "<tool_call>"},
      {hermes, "", R"(<tool_call>{"a)"},
      {hermes, R"(<tool_call>{"a": )", "["},
      {llama3, R"({"a": ")", R"(\")"},
      {mistral_args, "[TOOL_CALLS]", "f"},
      {qwen_xml, "<tool_call><function=f><parameter=s>", "</parameter"},
      {qwen_xml, "<tool_call><function=f>", "<parameter=s>1</parameter>"}};
  for (const auto& [form, start, piece] : cases) {
    const std::string text = start + repeated(piece, 300'000 / std::ssize(piece));
    for (const std::size_t step : {std::size_t{3}, text.size()}) {
      EXPECT_TRUE(parse_in_pieces(make_plan(form, two_tools()), text, 0, step).content == text) << start << piece;
    }
  }
}

TEST(HostileReplies, MadeByDamagingCallsLoseNothingAndGiveOnlyObjects) {
  std::mt19937 random(1);
  int with_calls = 0;
  for (int round = 0; round < 3000; ++round) {
    const auto& [form, call] = kCalls[round % kCalls.size()];
    std::string text = call + call;
    for (int edits = 0; edits < 3; ++edits) {
      const std::string piece = call.substr(random() % call.size(), random() % 12);
      const std::size_t place = random() % text.size();
      text.replace(place, random() % 4, piece);
    }
    const Plan plan = make_plan(form, two_tools());
    const ReplyDelta reply = parse_in_pieces(plan, text, text.size(), 1);
    ASSERT_TRUE(parse_in_pieces(plan, text, 0, 1 + random() % 7) == reply) << text;
    if (reply.calls.empty() && utf8::valid_length(text) == text.size()) {
      ASSERT_EQ(reply.content, text);
    }
    for (const ToolCall& found : reply.calls) ASSERT_TRUE(JsonValue::parse(found.arguments, text).is_object());
    with_calls += reply.calls.empty() ? 0 : 1;
  }
  EXPECT_GT(with_calls, 300);
}

TEST(ReplyPlans, RefuseWhatCannotBeRead) {
  const ReplyForm form = ReplyForm::detect(ChatTemplate("{{ messages[0].content }}"), true);
  EXPECT_TRUE(throws<UnsupportedError>([&] { ReplyPlan(form, "", two_tools()); }, {"tools", "chat template"}));
  EXPECT_TRUE(throws<ValueError>([] { make_plan(hermes, {.must_call = true}); }, {"tool_choice"}));
  EXPECT_TRUE(throws<ValueError>([] { make_plan(hermes, {.tools = {{"f", {}}, {"f", {}}}}); }, {"\"f\" twice"}));
  EXPECT_TRUE(throws<ValueError>([] { make_plan(qwen_xml, {.tools = {{"a>b", {}}}}); }, {"a>b"}));
}

TEST(ReplyPlans, KeepTheMarkersThatAreSpecialTokens) {
  const auto kept = [](std::string_view source, const ReplyOptions& options) {
    return marker_tokenizer().decode(
        ReplyPlan(ReplyForm::detect(source), "", options).kept_special(marker_tokenizer()));
  };
  EXPECT_EQ(kept("[TOOL_CALLS] [ARGS] [/THINK]", two_tools()), "[TOOL_CALLS][ARGS][THINK][/THINK]");
  EXPECT_EQ(kept("[TOOL_CALLS] [ARGS] [/THINK]", {}), "[THINK][/THINK]");
  EXPECT_EQ(kept(R"(<|start_header_id|>{"name": , "parameters": )", two_tools()), "<|python_tag|>");
  EXPECT_EQ(kept(R"(<think><tool_call>"arguments": )", two_tools()), "");
}

}  // namespace
}  // namespace treadle::test
