// Reads back what transformers writes of an assistant's message, as recorded by tests/oracles/reply_fixtures.py.

#include <fmt/core.h>

#include <map>

#include "base/environment.h"
#include "text/reply_support.h"
#include "text/template_support.h"

namespace treadle::test {
namespace {

const std::map<std::string, CallForm> kForms = {
    {"unknown", CallForm::unknown},           {"hermes", CallForm::hermes},
    {"qwen_xml", CallForm::qwen_xml},         {"llama3", CallForm::llama3},
    {"mistral_list", CallForm::mistral_list}, {"mistral_args", CallForm::mistral_args},
    {"mistral_ids", CallForm::mistral_ids}};

class RoundTrips : public testing::Test {
 protected:
  void SetUp() override { ASSERT_FALSE(cases.empty()); }

  Plan plan_of(const JsonValue& entry, bool must_call) const {
    ReplyOptions options{.must_call = must_call};
    for (const JsonValue& declared : recorded.at("tools").elements()) {
      options.tools.push_back(
          {declared.at("function").get<std::string>("name"), declared.at("function").at("parameters")});
    }
    ReplyForm form = ReplyForm::detect(entry.get<std::string>("reasoning_close"));
    form.calls = kForms.at(entry.get<std::string>("form"));
    return std::make_shared<const ReplyPlan>(form, entry.get<std::string>("prompt_end"), options);
  }

  static void expect_message(const JsonValue& entry, const Plan& plan) {
    ReplyDelta expected{entry.get<std::string>("reasoning"), entry.get<std::string>("content"), {}};
    for (const JsonValue& call : entry.at("calls").elements()) {
      expected.calls.push_back({.name = call.get<std::string>("name"), .arguments = call.at("arguments").dump()});
    }
    ReplyDelta found = parse_every_way(plan, entry.get<std::string>("reply"));
    for (ToolCall& call : found.calls) call.arguments = JsonValue::parse(call.arguments, "arguments").dump();
    // Some templates put white space of their own around a message's text, and that stays in the content.
    found.content.erase(0, found.content.find_first_not_of(" \n"));
    if (found.calls.empty()) found.content.erase(found.content.find_last_not_of('\n') + 1);
    EXPECT_EQ(show(found), show(expected)) << entry.dump();
  }

  void check_published_templates(const std::filesystem::path& folder) const {
    int checked = 0;
    for (const auto& [file, name] : recorded.at("forms").members()) {
      if (!std::filesystem::exists(folder / file)) continue;
      SCOPED_TRACE(file);
      const std::string source = read_file(folder / file);
      const CallForm form = ReplyForm::detect(source).calls;
      EXPECT_EQ(form, kForms.at(name.as<std::string>()));
      if (form != CallForm::unknown) expect_call_accepted_back(ChatTemplate(source), name.as<std::string>());
      ++checked;
    }
    EXPECT_GT(checked, 0);
  }

  void expect_call_accepted_back(const ChatTemplate& chat, const std::string& form) const {
    const auto entry = std::ranges::find_if(cases, [&](const JsonValue& one) {
      return one.get<std::string>("form") == form && !one.at("calls").elements().empty();
    });
    ASSERT_NE(entry, cases.end());
    const ToolCall call = ReplyParser(plan_of(*entry, false), 1).push(entry->get<std::string>("reply")).calls.at(0);
    const std::string request = fmt::format(
        R"({{"tools": {0}, "messages": [{{"role": "user", "content": "Well?"}},
            {{"role": "assistant", "content": "",
              "tool_calls": [{{"id": "{1}", "type": "function", "function": {{"name": "{2}", "arguments": {3}}}}}]}},
            {{"role": "tool", "tool_call_id": "{1}", "content": "All done"}}]}})",
        recorded.at("tools").dump(), call.id, call.name, call.arguments);
    const std::string prompt = chat.render(JsonValue::parse(request, "request").json(), oracle_defaults()).text;
    EXPECT_NE(prompt.find("All done"), std::string::npos);
  }

  JsonValue recorded = JsonValue::read(test_file("text/replies.json"));
  std::vector<JsonValue> cases = recorded.at("cases").elements();
};

TEST_F(RoundTrips, GiveTheMessageBackHoweverTheReplyIsCut) {
  for (const JsonValue& entry : cases) expect_message(entry, plan_of(entry, false));
}

TEST_F(RoundTrips, FitTheGrammarOfAForcedCallIfTheyAreOnlyCalls) {
  for (const JsonValue& entry : cases) {
    const Plan plan = plan_of(entry, true);
    const bool is_only_calls = entry.get<std::string>("content").empty();
    const auto reply = entry.get<std::string>("reply");
    // A grammar spells a constant in one way, and one template escapes that of the enum.
    const bool escapes_a_constant = reply.find("\\u00b0C") != std::string::npos;
    // A grammar allows no special token inside a string, and one of the strings spells one.
    EXPECT_EQ(allows(*plan, reply, kPlain), is_only_calls && !escapes_a_constant) << entry.dump();
    if (is_only_calls) expect_message(entry, plan);
  }
}

TEST_F(RoundTrips, PublishedTemplatesShowTheirFormAndAcceptACallBack) {
  const std::optional<std::string> data = environment("TREADLE_TEST_DATA");
  if (!data) GTEST_SKIP() << "TREADLE_TEST_DATA is not set";
  check_published_templates(std::filesystem::path(*data) / "templates");
}

TEST_F(RoundTrips, MoreTemplatesShowTheirFormAndAcceptACallBack) {
  const std::optional<std::string> folder = environment("TREADLE_MORE_TEMPLATES");
  if (!folder) GTEST_SKIP() << "TREADLE_MORE_TEMPLATES is not set";
  check_published_templates(*folder);
}

}  // namespace
}  // namespace treadle::test
