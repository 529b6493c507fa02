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
  constexpr std::string_view qwen35 =
      R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
  constexpr std::string_view tekken = R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|)"
                                      R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|)"
                                      R"(\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
  constexpr std::string_view gpt4o =
      R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
      R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
      R"(\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
  constexpr std::string_view east_asian = "[\u4E00-\u9FA5\u0800-\u4E00\uAC00-\uD7FF]+";
  static const std::vector<NamedPreTokenizer> table = {
      {.names = {"gpt-2", "phi-2", "roberta-bpe"}, .patterns = {kGpt2Pattern}},
      {.names = {"olmo", "mpt"}, .patterns = {kGpt2Pattern}, .nfc = true},
      {.names = {"smollm", "starcoder", "refact"}, .patterns = {kDigitPattern, kGpt2Pattern}},
      {.names = {"llama-bpe", "llama3", "llama-v3"},
       .patterns = {llama3},
       .ignore_merges = true,
       .add_start_token = true},
      {.names = {"smaug-bpe", "dbrx"}, .patterns = {llama3}},
      {.names = {"qwen2", "deepseek-r1-qwen"}, .patterns = {qwen2}, .nfc = true},
      {.names = {"qwen35"}, .patterns = {qwen35}, .nfc = true},
      {.names = {"tekken", "pixtral"}, .patterns = {tekken}, .ignore_merges = true, .add_start_token = true},
      {.names = {"gpt-4o"}, .patterns = {gpt4o}},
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

std::vector<PreTokenizerStep> unigram_steps(bool space_prefix, bool drop_extra_spaces) {
  std::vector<PreTokenizerStep> steps;
  if (drop_extra_spaces) steps.emplace_back(Split{Pattern::regex(kSpacePattern), Split::Behavior::removed});
  steps.emplace_back(Replace{Pattern::literal(" "), kMetaSpace});
  if (space_prefix || drop_extra_spaces) steps.emplace_back(Prepend{.prefix = kMetaSpace, .unless_present = true});
  steps.emplace_back(Split{Pattern::literal(kMetaSpace), Split::Behavior::merged_with_next});
  return steps;
}

std::string to_gguf_piece(std::string_view spelling, std::string_view continuation) {
  const bool continues = spelling.size() > continuation.size() && spelling.starts_with(continuation);
  return continues ? std::string(spelling.substr(continuation.size())) : std::string(kMetaSpace).append(spelling);
}

std::string from_gguf_piece(std::string_view spelling) {
  constexpr std::string_view space = kMetaSpace;
  if (spelling.size() > space.size() && spelling.starts_with(space)) return std::string(spelling.substr(space.size()));
  // Older files leave tokens such as "[unused0]" unmarked.
  const bool bracketed = spelling.starts_with('[') && spelling.ends_with(']');
  return std::string(bracketed ? "" : "##").append(spelling);
}

}  // namespace treadle
