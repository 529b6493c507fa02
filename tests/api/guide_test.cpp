// The samples of docs/getting-started-cpp.md that are in no example. tests/examples checks that they are the same.

#include <numeric>

#include "api/small_models.h"

namespace treadle::test {
namespace {

TEST(Guide, Generates) {
  const CapturedLog quiet;
  const std::string name = chat_model();

  const Model model(name, {.threads = 2, .quantize = "q8_0", .context = 2048});
  const Reply story = model.generate("once upon a time", {.max_tokens = 50, .temperature = 0.8F, .stops = {"\n"}});
  const Reply choice = model.chat({.messages = {{"user", "is the sky blue?"}}},
                                  {.json_schema = R"({"enum": ["yes", "no"]})", .logprobs = 3});

  EXPECT_EQ(story.text.find('\n'), std::string::npos);
  EXPECT_TRUE(choice.text == R"("yes")" || choice.text == R"("no")") << choice.text;
  EXPECT_EQ(choice.tokens.at(0).likeliest.size(), 3U);
}

TEST(Guide, CallsATool) {
  const CapturedLog quiet;
  const Model model(chat_model(), {.threads = 1, .context = 1024});

  Chat chat{.messages = {{"user", "what time is it?"}},
            .tools = R"([{"type": "function", "function": {"name": "clock"}}])",
            .json = R"({"tool_choice": "required", "parallel_tool_calls": false})"};
  const Reply reply = model.chat(chat);
  chat.messages.push_back({"assistant", reply.text, reply.tool_calls});
  for (const ToolCall& call : reply.tool_calls) {
    chat.messages.push_back({.role = "tool", .content = "12:00", .tool_call_id = call.id});
  }

  ASSERT_EQ(reply.tool_calls.size(), 1U);
  EXPECT_NE(model.apply_template(chat).text.find(reply.tool_calls[0].id + ":12:00"), std::string::npos);
}

TEST(Guide, Tokenizes) {
  const std::string name = test_file("text/tokenizers/gpt2");

  const Model tokenizer(name, {.task = Task::tokenize});
  const std::string text = "warp and weft";
  std::vector<std::string> parts;
  for (const auto& [begin, end] : tokenizer.tokenize(text).offsets) parts.push_back(text.substr(begin, end - begin));

  EXPECT_GE(parts.size(), 3U);
  EXPECT_EQ(std::accumulate(parts.begin(), parts.end(), std::string()), text);
}

TEST(Guide, Cancels) {
  const Model model(chat_model(), {.threads = 1});
  const std::string prompt = "once";
  bool was_cancelled = false;

  Cancellation stop;
  const auto on_progress = [&](const Progress& progress) {
    if (progress.stage == Stage::reply && progress.done >= 5) stop.cancel();
  };
  try {
    model.generate(prompt, {.ignore_eos = true}, {.cancellation = &stop, .on_progress = on_progress});
  } catch (const Cancelled&) {
    was_cancelled = true;
  }

  EXPECT_TRUE(was_cancelled);
}

}  // namespace
}  // namespace treadle::test
