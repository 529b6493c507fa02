#include "text/tokenizer/added_tokens.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "text/tokenizer/utf8.h"

namespace treadle {
namespace {

/// A search may read so many at each place in a text.
constexpr std::size_t kMostBytes = 1024;

bool matches_at(const Pattern& pattern, std::string_view text, std::size_t offset) {
  return offset < text.size() && pattern.find(text.substr(offset, utf8::next(text, offset) - offset)).has_value();
}

bool is_space_at(std::string_view text, std::size_t offset) {
  static const Pattern space = Pattern::regex(R"(\s)");
  return matches_at(space, text, offset);
}

bool touches_word(std::string_view text, std::size_t begin, std::size_t end) {
  static const Pattern word = Pattern::regex(R"([\w\p{Join_Control}])");
  return (begin > 0 && matches_at(word, text, utf8::previous(text, begin))) || matches_at(word, text, end);
}

}  // namespace

bool is_control(const AddedToken& token, std::string_view spelling) {
  const auto between = [&](char open, char close) { return spelling.starts_with(open) && spelling.ends_with(close); };
  return token.special || (spelling.size() > 2 && (between('<', '>') || between('[', ']')));
}

AddedTokenFinder::AddedTokenFinder(const TokenizerSpec& spec, bool normalized) {
  for (const AddedToken& token : spec.added_tokens) {
    if (token.normalized != normalized) continue;
    const std::string_view spelling = spec.vocabulary[token.id];
    if (utf8::valid_length(spelling) < spelling.size()) fail<FormatError>("added token {} is not UTF-8", token.id);
    std::string text = normalized ? normalize(spec.normalizer, {std::string(spelling)}).text : std::string(spelling);
    if (text.empty()) continue;
    if (text.size() > kMostBytes) {
      fail<LimitError>("added token {} has {} bytes, but the limit is {}", token.id, text.size(), kMostBytes);
    }
    if (text != spelling) changed_.emplace(token.id, text);
    first_bytes_.set(static_cast<unsigned char>(text[0]));
    entries_.push_back({std::move(text), token, is_control(token, spelling)});
  }
  std::vector<PrefixTree::Entry> texts;
  for (const Entry& entry : entries_) texts.push_back({entry.text, static_cast<std::int32_t>(texts.size())});
  tree_ = PrefixTree(std::move(texts));
}

std::optional<std::string_view> AddedTokenFinder::changed_text(TokenId token) const {
  const auto entry = changed_.find(token);
  if (entry == changed_.end()) return std::nullopt;
  return entry->second;
}

const AddedTokenFinder::Entry* AddedTokenFinder::longest_prefix(std::string_view text) const {
  if (!first_bytes_[static_cast<unsigned char>(text[0])]) return nullptr;
  const std::optional<PrefixTree::Match> match = tree_.longest_prefix(text);
  return match ? &entries_[match->value] : nullptr;
}

std::vector<AddedTokenFinder::Section> AddedTokenFinder::cut(std::string_view text, const UserBytes& user,
                                                             bool parse_special) const {
  std::vector<Section> sections;
  std::size_t done = 0;
  for (std::size_t offset = 0; offset < text.size();) {
    const Entry* entry = longest_prefix(text.substr(offset));
    if (entry == nullptr || (entry->control && any_from_user(user, offset, offset + entry->text.size()))) {
      ++offset;
      continue;
    }
    const AddedToken& token = entry->token;
    std::size_t begin = offset;
    offset += entry->text.size();
    if ((token.special && !parse_special) || (token.single_word && touches_word(text, begin, offset))) continue;

    while (token.lstrip && begin > done && is_space_at(text, utf8::previous(text, begin)))
      begin = utf8::previous(text, begin);
    sections.push_back({done, std::max(done, begin), token.id});
    done = token.rstrip ? std::max(done, offset) : offset;
    while (token.rstrip && is_space_at(text, done)) done = utf8::next(text, done);
  }
  sections.push_back({done, text.size(), std::nullopt});
  return sections;
}

}  // namespace treadle
