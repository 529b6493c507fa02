#include "text/tokenizer/steps.h"

#include <algorithm>
#include <utility>

#include "text/tokenizer/bert_steps.h"
#include "text/tokenizer/byte_spelling.h"
#include "text/tokenizer/normal_form.h"

namespace treadle {
namespace {

/// Copies a text with some ranges replaced, which must come in rising order.
class Rewriter {
 public:
  Rewriter(std::string_view source, const UserBytes& user) : source_(source), source_user_(&user) {}

  std::string_view source() const { return source_; }

  void replace(std::size_t begin, std::size_t end, std::string_view content) {
    copy_up_to(begin);
    text_ += content;
    if (!source_user_->empty()) user_.resize(text_.size(), any_from_user(*source_user_, begin, end));
    done_ = end;
  }

  std::pair<std::string, UserBytes> finish() {
    copy_up_to(source_.size());
    return {std::move(text_), std::move(user_)};
  }

 private:
  void copy_up_to(std::size_t end) {
    text_ += source_.substr(done_, end - done_);
    if (source_user_->empty()) return;
    for (std::size_t offset = done_; offset < end; ++offset) user_.push_back((*source_user_)[offset]);
  }

  std::string_view source_;
  const UserBytes* source_user_;
  std::size_t done_ = 0;
  std::string text_;
  UserBytes user_;
};

void rewrite(const Prepend& step, Rewriter& text) {
  if (text.source().empty() || (step.unless_present && text.source().starts_with(step.prefix))) return;
  text.replace(0, 0, step.prefix);
}

void rewrite(const Replace& step, Rewriter& text) {
  step.pattern.for_each_match(text.source(),
                              [&](Pattern::Match match) { text.replace(match.begin, match.end, step.content); });
}

void rewrite(CharacterRule rule, Rewriter& text) {
  const std::string_view source = text.source();
  for (std::size_t begin = 0, end = 0; begin < source.size(); begin = end) {
    end = utf8::next(source, begin);
    if (const auto changed = apply_rule(rule, utf8::character_at(source, begin))) text.replace(begin, end, *changed);
  }
}

void rewrite(const CharacterMap& map, Rewriter& text) {
  map.for_each_change(text.source(), [&](auto... change) { text.replace(change...); });
}

/// ASCII is normal in every form and joins nothing before it, so only the runs between need work.
void rewrite(NormalForm form, Rewriter& text) {
  const std::string_view source = text.source();
  const auto is_ascii = [&](std::size_t offset) { return static_cast<unsigned char>(source[offset]) < 0x80; };
  for (std::size_t end = 0; end < source.size(); ++end) {
    if (is_ascii(end)) continue;
    // The letter before the run may take its accents.
    const std::size_t begin = end > 0 ? end - 1 : 0;
    while (end < source.size() && !is_ascii(end)) ++end;
    const std::string_view run = source.substr(begin, end - begin);
    const std::string normal = to_normal_form(run, form);
    // An unchanged start keeps its owner, as it may be the end of a template's marker.
    const auto same = static_cast<std::size_t>(std::ranges::mismatch(run, normal).in1 - run.begin());
    if (normal != run) text.replace(begin + same, end, std::string_view(normal).substr(same));
  }
}

template <class Step>
std::string rewritten(const Step& step, std::string_view text) {
  const UserBytes nobody;
  Rewriter rewriter(text, nobody);
  rewrite(step, rewriter);
  return rewriter.finish().first;
}

/// Whether two neighbouring stretches, each a match or a gap between matches, belong to one piece.
bool joined(Split::Behavior behavior, bool left_matches, bool right_matches) {
  switch (behavior) {
    case Split::Behavior::merged_with_previous:
      return !left_matches && right_matches;
    case Split::Behavior::merged_with_next:
      return left_matches && !right_matches;
    case Split::Behavior::contiguous:
      return left_matches == right_matches;
    default:
      return false;
  }
}

/// Calls `visit` with the range of each piece.
template <class Visit>
void split(const Split& step, std::string_view text, Visit visit) {
  std::size_t begin = 0;
  std::size_t end = 0;
  bool last_matched = false;
  const auto close_piece = [&] {
    const bool removed = last_matched && step.behavior == Split::Behavior::removed;
    if (end > begin && !removed) visit(begin, end);
    begin = end;
  };
  const auto extend_to = [&](std::size_t offset, bool matches) {
    if (!joined(step.behavior, last_matched, matches)) close_piece();
    end = offset;
    last_matched = matches;
  };
  step.pattern.for_each_match(text, [&](Pattern::Match match) {
    if (match.begin > end) extend_to(match.begin, step.invert);
    extend_to(match.end, !step.invert);
  });
  if (text.size() > end) extend_to(text.size(), step.invert);
  close_piece();
}

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace

bool any_from_user(const UserBytes& user, std::size_t begin, std::size_t end) {
  if (user.empty()) return false;
  while (begin < end && !user[begin]) ++begin;
  return begin < end;
}

std::string normalize(std::span<const NormalizerStep> steps, std::string_view text, UserBytes& user) {
  std::string result(text);
  for (const NormalizerStep& step : steps) {
    Rewriter rewriter(result, user);
    std::visit([&](const auto& each) { rewrite(each, rewriter); }, step);
    std::tie(result, user) = rewriter.finish();
  }
  return result;
}

void pre_tokenize(std::span<const PreTokenizerStep> steps, std::string_view piece, bool first,
                  const std::function<void(std::string_view)>& visit) {
  if (piece.empty()) return;
  if (steps.empty()) return visit(piece);
  const auto pass_on = [&](std::string_view text, bool starts_piece = true) {
    pre_tokenize(steps.subspan(1), text, first && starts_piece, visit);
  };
  const Overloaded run{
      [&](const Prepend& step) { first || !step.first_piece_only ? pass_on(rewritten(step, piece)) : pass_on(piece); },
      [&](const Replace& step) { pass_on(rewritten(step, piece)); },
      [&](ByteAlphabet) { pass_on(to_byte_alphabet(piece)); },
      [&](const Split& step) {
        split(step, piece,
              [&](std::size_t begin, std::size_t end) { pass_on(piece.substr(begin, end - begin), begin == 0); });
      },
  };
  std::visit(run, steps.front());
}

std::string decode_spelling(std::span<const DecoderStep> steps, std::string_view spelling) {
  std::string text(spelling);
  const Overloaded run{
      [&](const auto& step) { return rewritten(step, text); },
      [&](ByteAlphabet) { return from_byte_alphabet(text).value_or(text); },
      [&](ByteTokens) {
        const std::optional<char> byte = from_byte_token(text);
        return byte ? std::string(1, *byte) : text;
      },
  };
  for (const DecoderStep& step : steps) text = std::visit(run, step);
  return text;
}

}  // namespace treadle
