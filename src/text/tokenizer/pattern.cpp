#include "text/tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <utility>

#include "base/fail.h"

namespace treadle {
namespace {

std::string describe(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

[[noreturn]] void refuse(std::string_view construct) {
  fail<UnsupportedError>("the tokenizer has a pattern with \"{}\", which treadle does not support there", construct);
}

/// PCRE2's spelling of a backslash and a letter. Its own \s takes in U+180E, and its \w leaves out marks.
std::string translate_escape(std::string_view escape, bool in_class) {
  const std::string word = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";
  if (escape == "\\s") return R"(\p{White_Space})";
  if (escape == "\\S") return R"(\P{White_Space})";
  if (escape == "\\w") return in_class ? word : "[" + word + "]";
  if (escape == "\\W" && !in_class) return "[^" + word + "]";
  if (escape.find_first_of("WbBhHv") != std::string_view::npos) refuse(escape);
  return std::string(escape);
}

/// Rewrites an Oniguruma pattern for PCRE2.
std::string translate(std::string_view source) {
  std::string pattern;
  bool in_class = false;
  while (!source.empty()) {
    std::size_t length = 1;
    if (source.starts_with("\\u") && source.size() >= 6) {
      length = 6;
      pattern += fmt::format("\\x{{{}}}", source.substr(2, 4));
    } else if (source.starts_with('\\') && source.size() >= 2) {
      length = 2;
      pattern += translate_escape(source.substr(0, 2), in_class);
    } else {
      // Oniguruma nests and intersects classes, where PCRE2 sees plain characters.
      if (in_class && (source.starts_with('[') || source.starts_with("&&"))) refuse(source.substr(0, 2));
      if (!in_class && source.starts_with("(?m")) refuse("(?m");
      in_class = source[0] == '[' || (in_class && source[0] != ']');
      pattern += source[0];
    }
    source.remove_prefix(length);
  }
  return pattern;
}

}  // namespace

class Pattern::Code {
 public:
  explicit Code(std::string_view source) {
    const std::string pattern = translate(source);
    constexpr auto options = PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
    int error = 0;
    PCRE2_SIZE offset = 0;
    code_.reset(
        pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(), options, &error, &offset, nullptr));
    if (!code_) fail<FormatError>("the tokenizer's pattern {:?} is damaged: {}", source, describe(error));
    jit_ = pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE) == 0;
  }

  std::optional<Match> find(std::string_view text, std::size_t from) const {
    thread_local std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data(nullptr,
                                                                                          pcre2_match_data_free);
    if (!data) data.reset(pcre2_match_data_create(1, nullptr));
    if (!data) fail<MemoryError>("there is no memory left to match a pattern");
    const auto* subject = reinterpret_cast<PCRE2_SPTR>(text.data());
    int status = PCRE2_ERROR_JIT_STACKLIMIT;
    if (jit_) status = pcre2_jit_match(code_.get(), subject, text.size(), from, 0, data.get(), nullptr);
    if (status == PCRE2_ERROR_JIT_STACKLIMIT) {
      // The interpreter backtracks on the heap, so it copes with a group repeated many times.
      status =
          pcre2_match(code_.get(), subject, text.size(), from, PCRE2_NO_UTF_CHECK | PCRE2_NO_JIT, data.get(), nullptr);
    }
    if (status == PCRE2_ERROR_NOMATCH) return std::nullopt;
    if (status < 0) fail<LimitError>("the tokenizer's pattern cannot be matched in this text: {}", describe(status));
    const PCRE2_SIZE* offsets = pcre2_get_ovector_pointer(data.get());
    return Match{offsets[0], offsets[1]};
  }

 private:
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code_{nullptr, pcre2_code_free};
  /// False where the system forbids generated code.
  bool jit_ = false;
};

Pattern::Pattern(std::string source, std::shared_ptr<const Code> code)
    : source_(std::move(source)), code_(std::move(code)) {}

Pattern Pattern::literal(std::string text) { return {std::move(text), nullptr}; }

Pattern Pattern::regex(std::string source) {
  auto code = std::make_shared<const Code>(source);
  return {std::move(source), std::move(code)};
}

std::optional<Pattern::Match> Pattern::find(std::string_view text, std::size_t from) const {
  if (code_) return code_->find(text, from);
  const std::size_t begin = source_.empty() ? std::string_view::npos : text.find(source_, from);
  if (begin == std::string_view::npos) return std::nullopt;
  return Match{begin, begin + source_.size()};
}

}  // namespace treadle
