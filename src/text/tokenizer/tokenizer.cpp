#include "text/tokenizer/tokenizer.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "base/fail.h"
#include "base/log.h"
#include "text/stream/stream_decoder.h"
#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/bpe.h"
#include "text/tokenizer/rewriting.h"
#include "text/tokenizer/spec.h"
#include "text/tokenizer/steps.h"
#include "text/tokenizer/unigram.h"
#include "text/tokenizer/utf8.h"
#include "text/tokenizer/word_piece.h"

namespace treadle {
namespace {

/// Checks every id that a description mentions, so that the stages need not.
TokenizerSpec checked(TokenizerSpec spec) {
  const auto check = [&](std::string_view what, TokenId token) {
    if (spec.vocabulary.contains(token)) return;
    fail<FormatError>("the tokenizer's {} has id {}, but it has only {} tokens", what, token, spec.vocabulary.size());
  };
  for (const auto& [role, token] : spec.named_tokens) check(role, token);
  for (const AddedToken& token : spec.added_tokens) check("added token", token.id);
  for (const TokenId token : spec.prefix) check("start token", token);
  for (const TokenId token : spec.suffix) check("end token", token);
  for (const TokenId token : spec.other_end_tokens) check("end token", token);
  for (const PairPart& part : spec.pair) {
    for (const TokenId token : part.tokens) check("token for a pair", token);
  }
  if (const std::optional<TokenId> unknown = unknown_token(spec)) check("unknown token", *unknown);
  if (const auto* model = std::get_if<BpeSpec>(&spec.model)) {
    for (const BpeSpec::Merge& merge : model->merges) {
      for (const TokenId token : {merge.left, merge.right, merge.result}) check("merge", token);
    }
  }
  return spec;
}

using WordModel = std::variant<Bpe, WordPiece, Unigram>;

WordModel make_model(const TokenizerSpec& spec, const std::vector<bool>& reserved) {
  if (const auto* model = std::get_if<BpeSpec>(&spec.model)) return Bpe(*model, spec.vocabulary, reserved);
  if (const auto* model = std::get_if<WordPieceSpec>(&spec.model)) return WordPiece(*model, spec.vocabulary, reserved);
  return Unigram(std::get<UnigramSpec>(spec.model), spec.vocabulary, reserved);
}

/// For each id, whether it is an added token that passes the test.
template <class Test>
std::vector<bool> added_tokens_where(const TokenizerSpec& spec, Test test) {
  std::vector<bool> flags(spec.vocabulary.size());
  for (const AddedToken& token : spec.added_tokens) flags[token.id] = test(token, spec.vocabulary[token.id]);
  return flags;
}

UserBytes user_bytes(const MarkedText& marked) {
  UserBytes user(marked.user_ranges.empty() ? 0 : marked.text.size());
  for (const auto& [begin, end] : marked.user_ranges) {
    if (begin > end || end > marked.text.size()) {
      fail<ValueError>("the user's range from {} to {} is outside a text of {} bytes", begin, end, marked.text.size());
    }
    std::fill_n(user.begin() + static_cast<std::ptrdiff_t>(begin), end - begin, true);
  }
  return user;
}

UserBytes part_of(const UserBytes& user, std::size_t begin, std::size_t end) {
  if (user.empty()) return {};
  return {user.begin() + static_cast<std::ptrdiff_t>(begin), user.begin() + static_cast<std::ptrdiff_t>(end)};
}

/// Each byte's own character.
std::vector<ByteRange> characters_of(std::string_view text) {
  std::vector<ByteRange> origins;
  origins.reserve(text.size());
  while (origins.size() < text.size()) {
    const ByteRange character{origins.size(), utf8::next(text, origins.size())};
    origins.resize(character.end, character);
  }
  return origins;
}

/// Where some bytes came from, taken together.
ByteRange origin_of(Origins origins) {
  return origins.empty() ? ByteRange() : ByteRange{origins.front().begin, origins.back().end};
}

/// Adds the prefix and the suffix, each unless it is there already, as when a chat template wrote it. Returns how many
/// tokens it put in front.
std::size_t surround(const TokenizerSpec& spec, std::vector<TokenId>& tokens) {
  const bool has_prefix = std::ranges::mismatch(spec.prefix, tokens).in1 == spec.prefix.end();
  if (!has_prefix) tokens.insert(tokens.begin(), spec.prefix.begin(), spec.prefix.end());
  const bool has_suffix = tokens.size() >= spec.prefix.size() + spec.suffix.size() &&
                          std::equal(spec.suffix.rbegin(), spec.suffix.rend(), tokens.rbegin());
  if (!has_suffix) tokens.insert(tokens.end(), spec.suffix.begin(), spec.suffix.end());
  return has_prefix ? 0 : spec.prefix.size();
}

}  // namespace

struct Tokenizer::Pipeline {
  TokenizerSpec spec;
  std::vector<bool> special = added_tokens_where(spec, [](const AddedToken& token, auto) { return token.special; });
  std::vector<bool> control = added_tokens_where(spec, is_control);
  AddedTokenFinder raw_tokens{spec, false};
  AddedTokenFinder normalized_tokens{spec, true};
  WordModel model = make_model(spec, control);

  /// Without `locate`, there are no offsets.
  LocatedTokens encode(std::string_view text, const UserBytes& user, EncodeOptions options, bool locate) const;

  /// Visits the added tokens of the text and the words between them, in order.
  void cut_into_words(std::string_view text, const UserBytes& user, Origins origins, EncodeOptions options,
                      const std::function<void(TokenId, Origins)>& visit_token, const WordVisitor& visit_word) const;
};

void Tokenizer::Pipeline::cut_into_words(std::string_view text, const UserBytes& user, Origins origins,
                                         EncodeOptions options,
                                         const std::function<void(TokenId, Origins)>& visit_token,
                                         const WordVisitor& visit_word) const {
  // A token takes up all between its section and the next, and the last section has none.
  const auto raws = raw_tokens.cut(text, user, options.parse_special);
  for (auto raw = raws.begin(); raw != raws.end(); ++raw) {
    const Origins raw_origins = slice(origins, raw->begin, raw->end);
    const TracedText normal = normalize(spec.normalizer, {std::string(text.substr(raw->begin, raw->end - raw->begin)),
                                                          part_of(user, raw->begin, raw->end),
                                                          {raw_origins.begin(), raw_origins.end()}});
    const auto parts = normalized_tokens.cut(normal.text, normal.user, options.parse_special);
    for (auto part = parts.begin(); part != parts.end(); ++part) {
      pre_tokenize(spec.pre_tokenizer, std::string_view(normal.text).substr(part->begin, part->end - part->begin),
                   slice(normal.origins, part->begin, part->end), raw->begin == 0 && part->begin == 0, visit_word);
      if (part->token) visit_token(*part->token, slice(normal.origins, part->end, std::next(part)->begin));
    }
    if (raw->token) visit_token(*raw->token, slice(origins, raw->end, std::next(raw)->begin));
  }
}

LocatedTokens Tokenizer::Pipeline::encode(std::string_view text, const UserBytes& user, EncodeOptions options,
                                          bool locate) const {
  if (const std::size_t offset = utf8::valid_length(text); offset < text.size()) {
    fail<FormatError>("the text is not UTF-8 at offset {} (byte 0x{:02X}). Convert it to UTF-8.", offset,
                      static_cast<unsigned char>(text[offset]));
  }
  LocatedTokens result;
  const auto add_token = [&](TokenId token, Origins origins) {
    result.tokens.push_back(token);
    if (locate) result.offsets.push_back(origin_of(origins));
  };
  const auto encode_with = [&]<class Kind>(const Kind& kind) {
    typename Kind::Encoder encoder(kind);
    const auto add_word = [&](std::string_view word, Origins origins) {
      const std::size_t before = result.offsets.size();
      encoder.append(word, result.tokens, locate ? &result.offsets : nullptr);
      for (ByteRange& place : std::span(result.offsets).subspan(before)) {
        place = origin_of(slice(origins, place.begin, place.end));
      }
    };
    cut_into_words(text, user, characters_of(locate ? text : ""), options, add_token, add_word);
    if constexpr (std::is_same_v<Kind, Bpe>) {
      if (encoder.dropped() == 0) return;
      log(LogLevel::warning, "this vocabulary has no token for {} of the text's characters, which are left out",
          encoder.dropped());
    }
  };
  std::visit(encode_with, model);
  const std::size_t in_front = options.add_special ? surround(spec, result.tokens) : 0;
  if (locate) {
    result.offsets.insert(result.offsets.begin(), in_front, {});
    result.offsets.resize(result.tokens.size());
  }
  return result;
}

Tokenizer::Tokenizer(TokenizerSpec spec) : pipeline_(new Pipeline{checked(std::move(spec))}) {}

std::vector<TokenId> Tokenizer::encode(std::string_view text, EncodeOptions options) const {
  return pipeline_->encode(text, {}, options, false).tokens;
}

std::vector<TokenId> Tokenizer::encode(const MarkedText& text, EncodeOptions options) const {
  return pipeline_->encode(text.text, user_bytes(text), options, false).tokens;
}

LocatedTokens Tokenizer::encode_with_offsets(std::string_view text, EncodeOptions options) const {
  return pipeline_->encode(text, {}, options, true);
}

std::string Tokenizer::decode(std::span<const TokenId> tokens, DecodeOptions options) const {
  StreamDecoder decoder(*this, options);
  std::string text;
  for (const TokenId token : tokens) text += decoder.push(token);
  return text + decoder.finish();
}

std::string Tokenizer::bytes(TokenId token) const {
  return decode_spelling(spec().decoder, pipeline_->normalized_tokens.changed_text(token).value_or(spelling(token)));
}

std::string_view Tokenizer::spelling(TokenId token) const {
  if (!spec().vocabulary.contains(token)) {
    fail<IndexError>("token id {} is outside the vocabulary, whose ids run from 0 to {}", token, size() - 1);
  }
  return spec().vocabulary[token];
}

std::optional<TokenId> Tokenizer::find(std::string_view spelling) const { return spec().vocabulary.find(spelling); }

bool Tokenizer::is_special(TokenId token) const { return !spelling(token).empty() && pipeline_->special[token]; }

std::int64_t Tokenizer::size() const { return spec().vocabulary.size(); }

std::optional<TokenId> Tokenizer::named(std::string_view role) const {
  const auto entry = spec().named_tokens.find(role);
  return entry == spec().named_tokens.end() ? std::nullopt : std::optional(entry->second);
}

std::map<std::string, std::string> Tokenizer::named_spellings() const {
  std::map<std::string, std::string> spellings;
  for (const auto& [role, token] : spec().named_tokens) spellings.emplace(role, spelling(token));
  return spellings;
}

std::vector<TokenId> Tokenizer::end_tokens() const {
  std::vector<TokenId> tokens;
  if (const std::optional<TokenId> end = named("eos_token")) tokens.push_back(*end);
  for (const TokenId token : spec().other_end_tokens) {
    if (std::ranges::count(tokens, token) == 0) tokens.push_back(token);
  }
  return tokens;
}

const TokenizerSpec& Tokenizer::spec() const { return pipeline_->spec; }

}  // namespace treadle
