#include "text/tokenizer/spec.h"

#include "base/fail.h"

namespace treadle {

std::optional<TokenId> unknown_token(const TokenizerSpec& spec) {
  return std::visit([](const auto& model) { return std::optional<TokenId>(model.unknown); }, spec.model);
}

std::vector<PairPart> pair_parts(const TokenizerSpec& spec, PairStyle style) {
  using enum PairPart::Kind;
  const std::int32_t second = style == PairStyle::bert ? 1 : 0;
  std::vector<PairPart> parts = {{tokens, spec.prefix, 0}, {first_text, {}, 0}, {tokens, spec.suffix, 0}};
  if (style != PairStyle::bert) parts.push_back({tokens, style == PairStyle::roberta ? spec.suffix : spec.prefix, 0});
  parts.insert(parts.end(), {{second_text, {}, second}, {tokens, spec.suffix, second}});
  std::erase_if(parts, [](const PairPart& part) { return part.kind == tokens && part.tokens.empty(); });
  return parts;
}

void add_merge(BpeSpec& model, const Vocabulary& vocabulary, std::string_view left, std::string_view right) {
  const auto find = [&](std::string_view spelling) {
    const std::optional<TokenId> token = vocabulary.find(spelling);
    if (!token) fail<FormatError>("the merge of {:?} and {:?} needs {:?}, which is no token", left, right, spelling);
    return *token;
  };
  const auto is_joined = [&](TokenId token) {
    const std::string_view spelling = vocabulary.contains(token) ? vocabulary[token] : "";
    return spelling.size() == left.size() + right.size() && spelling.starts_with(left) && spelling.ends_with(right);
  };
  // Merges mostly come in the order of their results, and trying that first saves the dearest of the three lookups.
  TokenId result = model.merges.empty() ? 0 : model.merges.back().result;
  if (!is_joined(result)) result = is_joined(result + 1) ? result + 1 : find(std::string(left).append(right));
  model.merges.push_back({find(left), find(right), result});
}

void add_merge(BpeSpec& model, const Vocabulary& vocabulary, std::string_view line) {
  const std::size_t space = line.find(' ', 1);
  if (space == std::string_view::npos) fail<FormatError>("the merge {:?} is not two tokens and a space", line);
  add_merge(model, vocabulary, line.substr(0, space), line.substr(space + 1));
}

}  // namespace treadle
