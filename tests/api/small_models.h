#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "io/json.h"
#include "support/errors.h"
#include "support/scratch_folder.h"
#include "support/test_file.h"
#include "treadle/engine.h"

namespace treadle::test {

using namespace engine;

/// The chat model's tokens are these two, and then one for each character of kAlphabet.
inline constexpr Token kStart = 0;
inline constexpr Token kEnd = 1;
inline constexpr std::string_view kAlphabet = "abcdefghijklmnopqrstuvwxyz0123456789 \n{}[]\":,.<>/_?";

inline constexpr std::string_view kTemplate =
    "{{ bos_token }}{% for tool in tools or [] %}use {{ tool.function.name }}.{% endfor %}"
    "{% for m in messages %}{{ m.role }}{{ m.tool_call_id }}:{{ m.content }}"
    R"({% for call in m.tool_calls or [] %}<tool_call>{"name": "{{ call.function.name }}", "arguments": )"
    "{{ call.function.arguments | tojson }}}</tool_call>{% endfor %}{{ eos_token }}{% endfor %}"
    "{{ note }}{{ 'assistant:' if add_generation_prompt }}";

inline std::filesystem::path fixture(const std::string& name) { return test_file("models/fixtures") / name; }

/// Puts a small random Llama there, with a tokenizer and a chat template.
inline std::string write_chat_model(const ScratchFolder& folder, std::string_view chat_template = kTemplate) {
  std::string vocabulary = R"("<s>": 0, "<end>": 1)";
  for (std::size_t at = 0; at < kAlphabet.size(); ++at) {
    vocabulary += ", " + *json_string(kAlphabet.substr(at, 1)) + ": " + std::to_string(2 + at);
  }
  const std::string flags = R"("special": true, "normalized": false)";
  folder.write("tokenizer.json", R"({"added_tokens": [{"id": 0, "content": "<s>", )" + flags +
                                     R"(}, {"id": 1, "content": "<end>", )" + flags +
                                     R"(}], "decoder": {"type": "Fuse"},
                                     "model": {"type": "BPE", "merges": [], "vocab": {)" +
                                     vocabulary + "}}}");
  folder.write("tokenizer_config.json", R"({"bos_token": "<s>", "eos_token": "<end>"})");
  folder.write("chat_template.jinja", chat_template);
  for (const char* name : {"config.json", "model.safetensors"}) copy_file(fixture("llama") / name, folder / name);
  return folder.path();
}

inline std::string chat_model() {
  static const ScratchFolder folder;
  static const std::string path = write_chat_model(folder);
  return path;
}

inline std::string embedder() { return fixture("embedding/bert"); }
inline std::string reranker() { return fixture("embedding/bert-ranker"); }

/// What sentence-transformers gave for one of those two.
inline JsonValue recorded(const std::filesystem::path& model) { return JsonValue::read(model / "expected.json"); }

inline std::vector<Token> ids_of(const Piece& piece) {
  std::vector<Token> ids;
  for (const ChosenToken& token : piece.tokens) ids.push_back(token.id);
  return ids;
}

inline std::vector<float> logprobs_of(const Piece& piece) {
  std::vector<float> all;
  for (const ChosenToken& token : piece.tokens) all.push_back(token.logprob);
  return all;
}

/// A reply of exactly this length, which differs with the seed.
inline GenerateOptions sampled(std::int64_t tokens, std::uint64_t seed = 1) {
  return {.max_tokens = tokens, .temperature = 3, .seed = seed, .ignore_eos = true, .logprobs = 0};
}

/// Collects the log for as long as it lasts.
struct CapturedLog {
  explicit CapturedLog(engine::LogLevel least = engine::LogLevel::info) {
    set_log_callback([this](engine::LogLevel, std::string_view line) { lines.emplace_back(line); }, least);
  }
  CapturedLog(const CapturedLog&) = delete;
  CapturedLog& operator=(const CapturedLog&) = delete;
  ~CapturedLog() { set_log_callback({}); }

  std::vector<std::string> lines;
};

}  // namespace treadle::test
