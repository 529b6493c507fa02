// Lays a text or a pair out as an encoder takes it, and cuts it to a length.

#include <algorithm>
#include <limits>

#include "base/fail.h"
#include "text/tokenizer/spec.h"
#include "text/tokenizer/tokenizer.h"

namespace treadle {
namespace {

using Tokens = std::span<const TokenId>;

/// How many tokens the texts may have between them.
std::size_t room_for_text(std::span<const PairPart> parts, std::optional<std::int64_t> limit) {
  if (!limit) return std::numeric_limits<std::size_t>::max();
  std::int64_t own = 0;
  for (const PairPart& part : parts) own += std::ssize(part.tokens);
  if (*limit < own) fail<ValueError>("cannot truncate to {} tokens, since the tokenizer adds {} itself", *limit, own);
  return static_cast<std::size_t>(*limit - own);
}

EncodedInput lay_out(std::span<const PairPart> parts, Tokens first, Tokens second, std::optional<std::int64_t> limit,
                     bool truncate_left) {
  EncodedInput input;
  const auto cut = [&](Tokens& text, std::size_t most) {
    const std::size_t kept = std::min(text.size(), most);
    input.truncated += static_cast<std::int64_t>(text.size() - kept);
    text = truncate_left ? text.last(kept) : text.first(kept);
  };
  // The shorter text, or the first of equals, may take half of the room. The other gets what is left.
  const std::size_t room = room_for_text(parts, limit);
  Tokens& shorter = first.size() <= second.size() ? first : second;
  Tokens& longer = first.size() <= second.size() ? second : first;
  cut(shorter, room / 2);
  cut(longer, room - shorter.size());

  for (const PairPart& part : parts) {
    Tokens tokens = part.tokens;
    if (part.kind == PairPart::Kind::first_text) tokens = first;
    if (part.kind == PairPart::Kind::second_text) tokens = second;
    input.tokens.insert(input.tokens.end(), tokens.begin(), tokens.end());
    input.segments.resize(input.tokens.size(), part.segment);
  }
  return input;
}

}  // namespace

EncodedInput Tokenizer::encode_input(std::string_view text, InputOptions options) const {
  const std::vector<PairPart> parts = {
      {.tokens = spec().prefix}, {.kind = PairPart::Kind::first_text}, {.tokens = spec().suffix}};
  const EncodeOptions bare{.add_special = false, .parse_special = options.parse_special};
  return lay_out(parts, encode(text, bare), {}, options.truncate_to, spec().truncate_left);
}

EncodedInput Tokenizer::encode_pair(std::string_view first, std::string_view second, InputOptions options) const {
  if (spec().pair.empty()) fail<UnsupportedError>("the tokenizer has no template for a pair of texts");
  const EncodeOptions bare{.add_special = false, .parse_special = options.parse_special};
  return lay_out(spec().pair, encode(first, bare), encode(second, bare), options.truncate_to, spec().truncate_left);
}

}  // namespace treadle
