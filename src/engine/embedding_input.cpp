#include "engine/embedding_input.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/files.h"
#include "text/tokenizer/spec.h"

namespace treadle {
namespace {

Tokenizer lowering_case(const Tokenizer& tokenizer) {
  const auto lowers = [](const NormalizerStep& step) {
    const auto* rule = std::get_if<CharacterRule>(&step);
    return rule != nullptr && *rule == CharacterRule::lowercase;
  };
  if (std::ranges::any_of(tokenizer.spec().normalizer, lowers)) return tokenizer;
  TokenizerSpec spec = tokenizer.spec();
  spec.normalizer.emplace(spec.normalizer.begin(), CharacterRule::lowercase);
  return Tokenizer(std::move(spec));
}

}  // namespace

std::string named_prompt(const ModuleList& modules, const std::string& name) {
  if (const auto found = modules.prompts.find(name); found != modules.prompts.end()) return found->second;
  std::string names;
  for (const auto& [known, prompt] : modules.prompts) names += (names.empty() ? "" : ", ") + printable(known);
  fail<ValueError>("the model has no prompt named \"{}\". It has {}", printable(name), names.empty() ? "none" : names);
}

EmbeddingText::EmbeddingText(const Tokenizer& tokenizer, const ModuleList& modules, const EmbeddingTextOptions& options)
    : tokenizer_(modules.lower_case ? lowering_case(tokenizer) : tokenizer),
      prompt_(options.prompt.value_or(modules.default_prompt)),
      options_{.truncate_to = options.truncate ? std::optional(modules.max_tokens) : std::nullopt} {
  if (modules.pools_prompt || prompt_.empty()) return;
  const std::vector<TokenId> alone = tokenizer_.encode_input(prompt_, options_).tokens;
  // The token that closes the prompt comes after the text.
  first_pooled_ = std::ssize(alone) - (!alone.empty() && tokenizer_.is_special(alone.back()) ? 1 : 0);
}

EmbeddingInput EmbeddingText::text(std::string_view text) const {
  return input_of(tokenizer_.encode_input(prompt_ + std::string(text), options_));
}

EmbeddingInput EmbeddingText::pair(std::string_view query, std::string_view document) const {
  return input_of(tokenizer_.encode_pair(prompt_ + std::string(query), document, options_));
}

EmbeddingInput EmbeddingText::input_of(EncodedInput encoded) const {
  return {std::move(encoded.tokens), std::move(encoded.segments), first_pooled_, encoded.truncated};
}

}  // namespace treadle
