#include "text/tokenizer/gguf_dialect.h"

namespace treadle {

std::vector<PreTokenizerStep> NamedPreTokenizer::steps() const {
  std::vector<PreTokenizerStep> result;
  for (const std::string_view pattern : patterns) result.emplace_back(Split{Pattern::regex(std::string(pattern))});
  result.emplace_back(ByteAlphabet{});
  return result;
}

std::span<const NamedPreTokenizer> named_pre_tokenizers() {
  // The patterns are spelt as in each model's tokenizer.json, which is how a conversion recognises them.
  constexpr std::string_view llama3 =
      R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
  constexpr std::string_view qwen2 =
      R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
  constexpr std::string_view east_asian = "[\u4E00-\u9FA5\u0800-\u4E00\uAC00-\uD7FF]+";
  static const std::vector<NamedPreTokenizer> table = {
      {.names = {"gpt-2", "phi-2"}, .patterns = {kGpt2Pattern}},
      {.names = {"smollm", "starcoder", "refact"}, .patterns = {kDigitPattern, kGpt2Pattern}},
      {.names = {"llama-bpe", "llama3", "llama-v3"},
       .patterns = {llama3},
       .ignore_merges = true,
       .add_start_token = true},
      {.names = {"smaug-bpe", "dbrx"}, .patterns = {llama3}},
      {.names = {"qwen2", "deepseek-r1-qwen"}, .patterns = {qwen2}, .nfc = true},
      {.names = {"deepseek-coder"}, .patterns = {"[\r\n]", R"(\s?\p{L}+)", R"(\s?\p{P}+)", east_asian, kDigitPattern}},
  };
  return table;
}

std::vector<PreTokenizerStep> sentencepiece_steps(SpacePrefix prefix) {
  const Replace spaces{Pattern::literal(" "), kMetaSpace};
  if (prefix == SpacePrefix::never) return {spaces};
  if (prefix == SpacePrefix::every_piece) return {Prepend{kMetaSpace}, spaces};
  return {spaces, Prepend{.prefix = kMetaSpace, .unless_present = true, .first_piece_only = true}};
}

}  // namespace treadle
