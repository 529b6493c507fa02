#include "text/tokenizer/normal_form.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "text/tokenizer/utf8.h"

namespace treadle {
namespace {

using Characters = std::vector<std::int32_t>;

Characters decompose(std::string_view text, bool compatibility) {
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (compatibility ? UTF8PROC_COMPAT : 0));
  Characters characters;
  // Unicode's longest decomposition, that of U+FDFA, has 18 characters.
  std::array<std::int32_t, 32> parts{};
  for (std::size_t offset = 0; offset < text.size(); offset = utf8::next(text, offset)) {
    const auto character = static_cast<std::int32_t>(utf8::character_at(text, offset));
    const auto count = utf8proc_decompose_char(character, parts.data(), parts.size(), options, nullptr);
    characters.insert(characters.end(), parts.begin(), parts.begin() + count);
  }
  return characters;
}

/// Sorts each run of marks by combining class, keeping equals in order. utf8proc's own sort takes quadratic time.
void order_marks(Characters& characters) {
  const auto combining_class = [](std::int32_t character) { return utf8proc_get_property(character)->combining_class; };
  for (auto run = characters.begin(); run != characters.end();) {
    const auto end = std::find_if(run, characters.end(), [&](auto each) { return combining_class(each) == 0; });
    std::multimap<int, std::int32_t> marks;
    std::for_each(run, end, [&](auto mark) { marks.emplace(combining_class(mark), mark); });
    std::transform(marks.begin(), marks.end(), run, [](const auto& entry) { return entry.second; });
    run = end == run ? end + 1 : end;
  }
}

}  // namespace

std::size_t decomposed_length(std::string_view character, NormalForm form) {
  return decompose(character, form.compatibility).size();
}

std::string to_normal_form(std::string_view text, NormalForm form) {
  Characters characters = decompose(text, form.compatibility);
  order_marks(characters);
  const auto options = static_cast<utf8proc_option_t>(form.compose ? UTF8PROC_COMPOSE | UTF8PROC_STABLE : 0);
  std::string result;
  for (auto run = characters.begin(); run != characters.end();) {
    // This vowel composes with nothing, yet utf8proc 2.8 lets a Hangul syllable swallow it.
    constexpr std::int32_t o_yae = 0x11A7;
    const auto end = std::find(run + 1, characters.end(), o_yae);
    const auto count = utf8proc_normalize_utf32(&*run, end - run, options);
    std::for_each(run, run + count, [&](auto character) { utf8::append(result, static_cast<char32_t>(character)); });
    run = end;
  }
  return result;
}

}  // namespace treadle
