#include <fmt/core.h>

#include "support/errors.h"
#include "support/resource_cap.h"
#include "text/grammar_support.h"
#include "text/reply_support.h"

namespace treadle::test {
namespace {

using enum CallForm;

constexpr std::string_view kParameters = R"({
  "properties": {"free": {"type": "string"}, "word": {"enum": ["1", "true"]}, "short": {"$ref": "#/$defs/Short"},
                 "count": {"type": "integer", "minimum": 3, "maximum": 5}, "flag": {"type": "boolean"}},
  "required": ["free", "word", "short", "count"], "additionalProperties": false,
  "$defs": {"Short": {"type": "string", "minLength": 1, "maxLength": 1}}})";

ReplyOptions forced(bool several_calls) {
  return {.tools = {tool("f", kParameters), {"fg", {}}}, .must_call = true, .several_calls = several_calls};
}

void expect_valid(const ToolCall& call) {
  if (call.name == "fg") {
    EXPECT_EQ(call.arguments, "{}");
    return;
  }
  const JsonValue arguments = JsonValue::parse(call.arguments, "arguments");
  EXPECT_TRUE(arguments.at("free").is_string());
  EXPECT_TRUE(arguments.get<std::string>("word") == "1" || arguments.get<std::string>("word") == "true");
  const auto letter = arguments.get<std::string>("short");
  EXPECT_EQ(std::ranges::count_if(letter, std::not_fn(utf8::is_continuation)), 1);
  EXPECT_NEAR(arguments.get<int>("count"), 4, 1);
  EXPECT_TRUE(!arguments.contains("flag") || arguments.at("flag").is_bool());
}

/// As a model would that knows nothing, with only the plan's special tokens left in the text.
std::string write_reply(const ReplyPlan& plan, Constraint constraint, RandomWriter& writer) {
  const Tokenizer& tokenizer = marker_tokenizer();
  const Ids kept = plan.kept_special(tokenizer);
  std::string text;
  // Where it may either stop or go on, the length so far stands for a toss of a coin.
  while (!constraint.must_end() && !(constraint.is_complete() && text.size() % 2 == 0)) {
    if (text.size() > 200'000) throw std::runtime_error("the reply does not end: " + text.substr(0, 300));
    std::vector<float> logits(tokenizer.size());
    constraint.mask(logits);
    const TokenId token = writer.choose(unmasked(logits));
    constraint.accept(token);
    if (!tokenizer.is_special(token) || std::ranges::count(kept, token) > 0) text += tokenizer.bytes(token);
  }
  return text;
}

TEST(ForcedCalls, WrittenAtRandomAreReadAsValidCalls) {
  RandomWriter writer(marker_tokenizer());
  for (const CallForm form : {hermes, qwen_xml, llama3, mistral_list, mistral_args, mistral_ids}) {
    for (const bool several_calls : {false, true}) {
      const Plan plan = make_plan(form, forced(several_calls));
      const Constraint fresh = constraint_of(*plan);
      std::size_t most_calls = 0;
      for (int round = 0; round < 12; ++round) {
        const std::string text = write_reply(*plan, fresh, writer);
        SCOPED_TRACE(text);
        const ReplyDelta reply = parse_in_pieces(plan, text, 0, 5);
        EXPECT_EQ(reply.content, "");
        EXPECT_FALSE(reply.calls.empty());
        std::ranges::for_each(reply.calls, expect_valid);
        most_calls = std::max(most_calls, reply.calls.size());
      }
      EXPECT_EQ(most_calls > 1, several_calls && form != llama3);
    }
  }
}

TEST(ForcedCalls, MayUseSpecialTokensAndNameOnlyTheirTools) {
  const Plan plan = make_plan(mistral_args, forced(true));
  EXPECT_TRUE(allows(*plan, "[TOOL_CALLS]fg[ARGS]{}"));
  for (const char* text : {"", "Hi", "[TOOL_CALLS]g[ARGS]{}", "[TOOL_CALLS]f[ARGS]{}"})
    EXPECT_FALSE(allows(*plan, text));
}

TEST(ForcedCalls, HaveAnObjectForArgumentsWhateverTheSchema) {
  const Plan plan = make_plan(mistral_args, {.tools = {tool("f", "{}")}, .must_call = true});
  EXPECT_TRUE(allows(*plan, "[TOOL_CALLS]f[ARGS]{}"));
  EXPECT_FALSE(allows(*plan, "[TOOL_CALLS]f[ARGS]1"));
}

TEST(ForcedCalls, RefuseWhatCannotBeEnforced) {
  const ResourceCap cap;
  const auto compile = [](CallForm form, std::string_view schema) {
    return [=] { make_plan(form, {.tools = {tool("f", schema)}, .must_call = true})->grammar(); };
  };
  for (const CallForm form : {hermes, qwen_xml}) {
    EXPECT_TRUE(throws<UnsupportedError>(compile(form, R"({"properties": {"a": {"not": {}}}})"), {"properties.a.not"}));
    EXPECT_TRUE(throws<ValueError>(compile(form, R"({"type": "string"})"), {"parameters"}));
  }
  EXPECT_TRUE(throws<UnsupportedError>(compile(qwen_xml, R"({"anyOf": [{}]})"), {"anyOf"}));
  EXPECT_TRUE(throws<UnsupportedError>(compile(qwen_xml, R"({"required": ["a"]})"), {"\"a\""}));
  EXPECT_TRUE(throws<ValueError>(compile(qwen_xml, R"({"properties": {"a>": {}}})"), {"a>"}));

  ReplyOptions options = forced(true);
  while (options.tools.size() < 1025) options.tools.push_back({fmt::format("t{}", options.tools.size()), {}});
  EXPECT_TRUE(throws<LimitError>([&] { make_plan(hermes, options)->grammar(); }, {"tools", "1024"}));
  options.continued = "So";
  EXPECT_TRUE(throws<UnsupportedError>([&] { make_plan(hermes, options)->grammar(); }, {"continue_final_message"}));
}

TEST(ResponseFormats, FollowTheReasoning) {
  const auto allowed = [](std::string_view prompt) {
    const Plan plan = make_plan(unknown, {.content = Grammar::json_object()}, prompt);
    std::string found;
    for (const char* text : {"{}", "<think>Hm</think>\n\n{}", "Hm</think>{}", "<think>Hm</think>Hi", "<think>{}"}) {
      found += allows(*plan, text) ? '+' : '-';
    }
    return found;
  };
  EXPECT_EQ(allowed(""), "++---");
  EXPECT_EQ(allowed("<think>\n"), "-++--");
  EXPECT_EQ(allowed("<think></think>"), "+----");
}

TEST(ResponseFormats, LeaveRoomForACall) {
  ReplyOptions options{.tools = {{"f", {}}}};
  EXPECT_FALSE(make_plan(mistral_args, options)->grammar());
  options.content = Grammar::json_object();
  const Plan plan = make_plan(mistral_args, options);
  EXPECT_TRUE(allows(*plan, "{}"));
  EXPECT_TRUE(allows(*plan, "[TOOL_CALLS]f[ARGS]{}"));
  EXPECT_FALSE(allows(*plan, "Hi"));
}

}  // namespace
}  // namespace treadle::test
