#include "text/tokenizer/rewriting.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "text/tokenizer/bert_steps.h"
#include "text/tokenizer/byte_spelling.h"
#include "text/tokenizer/normal_form.h"
#include "text/tokenizer/utf8.h"

namespace treadle {
namespace {

std::size_t one_each(std::string_view /*character*/) { return 1; }

/// Copies a text with some ranges replaced, which must come in rising order.
class Rewriter {
 public:
  Rewriter(std::string_view source, const UserBytes& user, Origins origins, std::size_t most_bytes)
      : source_(source), user_(&user), origins_(origins), most_bytes_(most_bytes) {}

  std::string_view source() const { return source_; }

  /// Old and new characters are laid side by side, each as long as `length_of` says, and a new one has the origin of
  /// the old one at its start. Those past the end have the last one's.
  template <class Length = decltype(&one_each)>
  void replace(std::size_t begin, std::size_t end, std::string_view content, Length length_of = one_each) {
    put(begin, end, content);
    if (origins_.empty()) return;
    const auto length_at = [&](std::string_view text, std::size_t offset) {
      return length_of(text.substr(offset, utf8::next(text, offset) - offset));
    };
    std::size_t old = begin;
    std::size_t ahead = 0;
    for (std::size_t offset = 0; offset < content.size(); offset = utf8::next(content, offset)) {
      for (; utf8::next(source_, old) < end && ahead >= length_at(source_, old); old = utf8::next(source_, old)) {
        ahead -= length_at(source_, old);
      }
      result_.origins.insert(result_.origins.end(), utf8::next(content, offset) - offset, origins_[old]);
      ahead += length_at(content, offset);
    }
  }

  /// The same for a pattern's match. All of `content` has the origin of the byte before `end`, as in `tokenizers`.
  void replace_match(Pattern::Match match, std::string_view content) {
    put(match.begin, match.end, content);
    if (!origins_.empty()) result_.origins.resize(result_.text.size(), origins_[match.end > 0 ? match.end - 1 : 0]);
  }

  TracedText finish() {
    copy_up_to(source_.size());
    return std::move(result_);
  }

 private:
  void put(std::size_t begin, std::size_t end, std::string_view content) {
    copy_up_to(begin);
    check_growth(result_.text.size() + content.size(), most_bytes_);
    result_.text += content;
    if (!user_->empty()) result_.user.resize(result_.text.size(), any_from_user(*user_, begin, end));
    done_ = end;
  }

  void copy_up_to(std::size_t end) {
    result_.text += source_.substr(done_, end - done_);
    for (const ByteRange origin : slice(origins_, done_, end)) result_.origins.push_back(origin);
    if (user_->empty()) return;
    for (std::size_t offset = done_; offset < end; ++offset) result_.user.push_back((*user_)[offset]);
  }

  std::string_view source_;
  const UserBytes* user_;
  Origins origins_;
  std::size_t most_bytes_;
  std::size_t done_ = 0;
  TracedText result_;
};

void rewrite(const Prepend& step, Rewriter& text) {
  if (text.source().empty() || (step.unless_present && text.source().starts_with(step.prefix))) return;
  text.replace(0, 0, step.prefix);
}

void rewrite(const Replace& step, Rewriter& text) {
  step.pattern.for_each_match(text.source(), [&](Pattern::Match match) { text.replace_match(match, step.content); });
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
    if (normal == run) continue;
    // An unchanged start keeps its owner, as it may be the end of a template's marker.
    auto same = static_cast<std::size_t>(std::ranges::mismatch(run, normal).in1 - run.begin());
    if (same == run.size() || utf8::is_continuation(run[same])) same = utf8::previous(run, same);
    text.replace(begin + same, end, std::string_view(normal).substr(same),
                 [&](std::string_view character) { return decomposed_length(character, form); });
  }
}

template <class Step>
TracedText rewritten_by(const Step& step, std::string_view text, Origins origins, std::size_t most_bytes) {
  const UserBytes nobody;
  Rewriter rewriter(text, nobody, origins, most_bytes);
  rewrite(step, rewriter);
  return rewriter.finish();
}

}  // namespace

bool any_from_user(const UserBytes& user, std::size_t begin, std::size_t end) {
  if (user.empty()) return false;
  while (begin < end && !user[begin]) ++begin;
  return begin < end;
}

TracedText normalize(std::span<const NormalizerStep> steps, TracedText text) {
  const std::size_t most_bytes = most_bytes_from(text.text);
  for (const NormalizerStep& step : steps) {
    Rewriter rewriter(text.text, text.user, text.origins, most_bytes);
    std::visit([&](const auto& each) { rewrite(each, rewriter); }, step);
    text = rewriter.finish();
  }
  return text;
}

TracedText rewritten(const Prepend& step, std::string_view text, Origins origins, std::size_t most_bytes) {
  return rewritten_by(step, text, origins, most_bytes);
}

TracedText rewritten(const Replace& step, std::string_view text, Origins origins, std::size_t most_bytes) {
  return rewritten_by(step, text, origins, most_bytes);
}

TracedText rewritten(ByteAlphabet /*step*/, std::string_view text, Origins origins, std::size_t most_bytes) {
  TracedText result{to_byte_alphabet(text)};
  check_growth(result.text.size(), most_bytes);
  for (const ByteRange origin : origins) result.origins.resize(utf8::next(result.text, result.origins.size()), origin);
  return result;
}

}  // namespace treadle
