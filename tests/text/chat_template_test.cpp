#include <gtest/gtest.h>

#include <map>
#include <thread>

#include "base/output_file.h"
#include "io/gguf.h"
#include "support/errors.h"
#include "text/template_support.h"

namespace treadle::test {
namespace {

namespace fs = std::filesystem;

std::optional<ChatTemplate> from_files(const std::map<std::string, std::string>& files) {
  const fs::path folder = fs::path(testing::TempDir()) / ("treadle_template_" + std::to_string(getpid()));
  fs::remove_all(folder);
  fs::create_directories(folder / "additional_chat_templates");
  for (const auto& [name, content] : files) write_file(folder / name, content);
  const std::shared_ptr<void> clean_up(nullptr, [&](void*) { fs::remove_all(folder); });
  return ChatTemplate::from_folder(folder);
}

std::string prompt(const std::optional<ChatTemplate>& chat, std::string_view request = "{}",
                   const ChatDefaults& defaults = {}) {
  return chat.value().render(JsonValue::parse(request, "request").json(), defaults).text;
}

TEST(ChatTemplate, IsFoundInAFolderInOrderOfPrecedence) {
  std::map<std::string, std::string> files;
  EXPECT_FALSE(from_files(files));
  files["tokenizer_config.json"] = R"({"chat_template": null})";
  EXPECT_FALSE(from_files(files));
  files["tokenizer_config.json"] = R"({"chat_template": "config"})";
  EXPECT_EQ(prompt(from_files(files)), "config");
  files["chat_template.json"] = R"({"chat_template": "json"})";
  EXPECT_EQ(prompt(from_files(files)), "json");
  files["chat_template.jinja"] = "\xEF\xBB\xBFsaved on\r\nWindows\r\n";
  files["additional_chat_templates/tool_use.jinja"] = "tools";
  EXPECT_EQ(prompt(from_files(files)), "saved on\nWindows");
  EXPECT_EQ(prompt(from_files(files), R"({"tools": []})"), "tools");
}

TEST(ChatTemplate, IsChosenFromANamedList) {
  const auto chat = from_files({{"tokenizer_config.json", R"({"chat_template": [{"name": "rag", "template": "r"},
      {"name": "tool_use", "template": "t"}, {"name": "broken", "template": "{%"}]})"}});
  EXPECT_EQ(prompt(chat, R"({"tools": [{}]})"), "t");
  EXPECT_EQ(prompt(chat, R"({"tools": [{}], "chat_template": "rag"})"), "r");
  EXPECT_TRUE(throws<ValueError>([&] { prompt(chat, R"({"tools": null})"); }, {"'default'", "broken, rag, tool_use"}));
  EXPECT_TRUE(throws<FormatError>([&] { prompt(chat, R"({"chat_template": "broken"})"); }, {"tokenizer_config.json"}));
  EXPECT_TRUE(throws<FormatError>([] { from_files({{"tokenizer_config.json", R"({"chat_template": 1})"}}); },
                                  {"chat_template"}));
}

TEST(ChatTemplate, IsFoundInGgufMetadata) {
  GgufMetadata metadata;
  const auto find = [&] { return ChatTemplate::from_gguf(GgufFile({"memory", {}}, metadata)); };
  EXPECT_FALSE(find());
  metadata.set("tokenizer.chat_template", "plain");
  metadata.set("tokenizer.chat_template.tool_use", "tools");
  metadata.set("tokenizer.chat_templates", std::vector<std::string>{"tool_use"});
  EXPECT_EQ(prompt(find()), "plain");
  EXPECT_EQ(prompt(find(), R"({"tools": []})"), "tools");
}

TEST(ChatTemplate, TakesTokensFromTheRequestThenTheCallerThenTheFolder) {
  const auto chat = from_files({{"chat_template.jinja", "{{ [bos_token, eos_token, unk_token, pad_token] }}"},
                                {"special_tokens_map.json", R"({"pad_token": "p"})"},
                                {"tokenizer_config.json", R"({"bos_token": "b", "eos_token": {"content": "e"},
                                                              "unk_token": null, "add_bos_token": true})"}});
  EXPECT_EQ(prompt(chat), "['b', 'e', Undefined, 'p']");
  EXPECT_EQ(prompt(chat, R"({"bos_token": "R"})", {.bos_token = "C", .eos_token = "C"}), "['R', 'C', Undefined, 'p']");
}

TEST(ChatTemplate, RendersPlainMessagesOnManyThreadsAtOnce) {
  const ChatTemplate chat(
      "{% for m in messages %}{{ '<' + m.role + '>' + m.content }}{% endfor %}{{ add_generation_prompt }}");
  std::vector<std::jthread> threads;
  for (const char* text : {"a", "b", "c", "d"}) {
    threads.emplace_back([&chat, text] {
      const ChatMessage messages[] = {{"system", "s"}, {"user", text}};
      for (int run = 0; run < 200; ++run) {
        EXPECT_EQ(chat.render_messages(messages, {}, false).text, std::string("<system>s<user>") + text + "False");
      }
    });
  }
}

TEST(ChatTemplate, ShowsTheClockUnlessGivenATime) {
  EXPECT_GE(std::stoi(prompt(ChatTemplate("{{ strftime_now('%Y') }}"))), 2025);
}

TEST(ChatTemplateErrors, NameTheCauseAndTheLine) {
  const auto on_line_3 = [](const std::string& code) { return [code] { render("{# 1 #}\r\n2\n" + code + "\n4"); }; };
  EXPECT_TRUE(throws<UnsupportedError>(on_line_3("{{ 1|wobble }}"), {"chat template, line 3", "filter 'wobble'"}));
  EXPECT_TRUE(throws<UnsupportedError>(on_line_3("{% if 1 is wobbly %}{% endif %}"), {"line 3", "test 'wobbly'"}));
  EXPECT_TRUE(throws<UnsupportedError>(on_line_3("{% include 'a' %}"), {"line 3", "tag 'include'"}));
  EXPECT_TRUE(throws<UnsupportedError>(on_line_3("{{ [1]|select }}"), {"line 3", "generator"}));
  EXPECT_TRUE(throws<ValueError>(on_line_3("{{ wobble() }}"), {"line 3", "'wobble' is undefined"}));
  EXPECT_TRUE(throws<ValueError>(on_line_3("{{ 'a'.wobble() }}"), {"line 3", "'wobble'"}));
  EXPECT_TRUE(throws<ValueError>(on_line_3("{{ 'a'|trim(wobble=1) }}"), {"line 3", "'trim'", "'wobble'"}));
  EXPECT_TRUE(throws<ValueError>(on_line_3("{{ [].append(1) }}"), {"line 3", "'append' would change"}));
  EXPECT_TRUE(throws<ValueError>(on_line_3(R"({{ raise_exception('Roles\nmust alternate') }})"), {"Roles must"}));
  EXPECT_TRUE(throws<FormatError>(on_line_3("{{ 1 2 }}"), {"line 3", "expected '}}'"}));
  EXPECT_TRUE(throws<FormatError>(on_line_3("\xFF"), {"line 3", "UTF-8"}));
  EXPECT_TRUE(throws<FormatError>(on_line_3("{% if 1 %}"), {"'endif'", "ends"}));
}

TEST(ChatTemplateErrors, NameTheFaultyPartOfARequest) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"[]", "must be an object"},
      {"{}", "at least one message"},
      {R"({"messages": []})", "at least one message"},
      {R"({"messages": "Hi"})", "'messages'"},
      {R"({"messages": [{}, "Hi"]})", "messages[1]"},
      {R"({"messages": [{}], "tools": [1]})", "tools[0]"},
      {R"({"messages": [{}], "add_generation_prompt": "false"})", "true or false"},
      {R"({"messages": [{}], "continue_final_message": true})", "last message with text"},
      {R"({"messages": [{"content": "a"}], "continue_final_message": true})", "drops"},
      {R"({"messages": [{}], "continue_final_message": true, "add_generation_prompt": true})", "not both"},
  };
  for (const auto& entry : cases) {
    EXPECT_TRUE(throws<ValueError>([&] { render("{{ messages|length }}", entry.first); }, {entry.second}));
  }
  const ChatMessage damaged{"user", "\xC3"};
  EXPECT_TRUE(throws<FormatError>([&] { ChatTemplate("").render_messages({&damaged, 1}); }, {"UTF-8"}));
}

}  // namespace
}  // namespace treadle::test
