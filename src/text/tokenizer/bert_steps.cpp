#include "text/tokenizer/bert_steps.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <utility>

#include "text/tokenizer/utf8.h"

namespace treadle {
namespace {

utf8proc_category_t category_of(char32_t character) { return utf8proc_category(static_cast<std::int32_t>(character)); }

std::string spelt(char32_t character) {
  std::string text;
  utf8::append(text, character);
  return text;
}

std::optional<std::string> cleaned(char32_t character) {
  if (character >= ' ' && character <= '~') return std::nullopt;
  if (character == '\t' || character == '\n' || character == '\r') return " ";
  switch (category_of(character)) {
    case UTF8PROC_CATEGORY_ZS:
    case UTF8PROC_CATEGORY_ZL:
    case UTF8PROC_CATEGORY_ZP:
      return " ";
    case UTF8PROC_CATEGORY_CC:
    case UTF8PROC_CATEGORY_CF:
    case UTF8PROC_CATEGORY_CO:
      return "";
    default:
      return character == U'\uFFFD' ? std::optional<std::string>("") : std::nullopt;
  }
}

bool is_chinese(char32_t character) {
  // Extension E begins at U+2B820, but `tokenizers` takes it from U+2B920.
  constexpr std::array<std::array<char32_t, 2>, 7> blocks = {{{0x3400, 0x4DBF},
                                                              {0x4E00, 0x9FFF},
                                                              {0xF900, 0xFAFF},
                                                              {0x20000, 0x2A6DF},
                                                              {0x2A700, 0x2B81F},
                                                              {0x2B920, 0x2CEAF},
                                                              {0x2F800, 0x2FA1F}}};
  return character >= blocks[0][0] &&
         std::ranges::any_of(blocks, [&](const auto& block) { return character >= block[0] && character <= block[1]; });
}

bool is_accent(char32_t character) {
  // `tokenizers` has the categories of Unicode 8, and these characters have changed theirs since.
  if (character == 0x1734 || character == 0x1171E) return true;
  if (character == 0x1885 || character == 0x1886 || character == 0xA9BD || character == 0x111C9) return false;
  return character >= 0x300 && category_of(character) == UTF8PROC_CATEGORY_MN;
}

std::optional<std::string> lowered(char32_t character) {
  // The one capital whose small form is two characters.
  if (character == U'\u0130') return "i\u0307";
  const auto lower = static_cast<char32_t>(utf8proc_tolower(static_cast<std::int32_t>(character)));
  return lower == character ? std::nullopt : std::optional(spelt(lower));
}

}  // namespace

std::vector<NormalizerStep> bert_normalizer(BertOptions options) {
  std::vector<NormalizerStep> steps;
  if (options.clean) steps.emplace_back(CharacterRule::clean);
  if (options.isolate_chinese) steps.emplace_back(CharacterRule::isolate_chinese);
  if (options.strip_accents) {
    steps.emplace_back(NormalForm{.compose = false});
    steps.emplace_back(CharacterRule::drop_accents);
  }
  if (options.lowercase) steps.emplace_back(CharacterRule::lowercase);
  return steps;
}

std::optional<BertOptions> find_bert_options(const std::vector<NormalizerStep>& normalizer) {
  const auto has = [&](CharacterRule rule) { return std::ranges::count(normalizer, NormalizerStep(rule)) > 0; };
  const BertOptions options{.clean = has(CharacterRule::clean),
                            .isolate_chinese = has(CharacterRule::isolate_chinese),
                            .strip_accents = has(CharacterRule::drop_accents),
                            .lowercase = has(CharacterRule::lowercase)};
  return bert_normalizer(options) == normalizer ? std::optional(options) : std::nullopt;
}

Split bert_pre_tokenizer() {
  // ASCII's symbols count as punctuation, and so do two characters that Unicode has since moved out of it.
  const std::string punctuation = R"(\p{P}$+<=>^`|~\x{166D}\x{111C9})";
  return {Pattern::regex("[" + punctuation + R"(]|[^\s)" + punctuation + "]+"), Split::Behavior::removed, true};
}

std::vector<DecoderStep> word_piece_decoder(const std::string& continuation, bool tidy) {
  std::vector<DecoderStep> steps = {Prepend{" "}, Replace{Pattern::literal(" " + continuation), ""}};
  if (tidy) steps.emplace_back(Replace{Pattern::regex(" (?=[.?!,]|n't|'m|'s|'ve|'re)"), ""});
  return steps;
}

void use_bert_steps(BertOptions options, TokenId start, TokenId separator, TokenizerSpec& spec) {
  spec.normalizer = bert_normalizer(options);
  spec.pre_tokenizer = {bert_pre_tokenizer()};
  spec.decoder = word_piece_decoder(WordPieceSpec().continuation, true);
  spec.strip_first_space = true;
  spec.prefix = {start};
  spec.suffix = {separator};
  spec.pair = pair_parts(spec, PairStyle::bert);
}

std::optional<std::string> apply_rule(CharacterRule rule, char32_t character) {
  if (rule == CharacterRule::clean) return cleaned(character);
  if (rule == CharacterRule::lowercase) return lowered(character);
  if (rule == CharacterRule::isolate_chinese && is_chinese(character)) return " " + spelt(character) + " ";
  if (rule == CharacterRule::drop_accents && is_accent(character)) return "";
  return std::nullopt;
}

}  // namespace treadle
