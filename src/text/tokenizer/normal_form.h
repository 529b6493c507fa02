#pragma once

#include <string>
#include <string_view>

#include "text/tokenizer/spec.h"

namespace treadle {

/// Valid UTF-8 in a Unicode normal form, in time n log n however many marks follow one letter.
std::string to_normal_form(std::string_view text, NormalForm form);

/// How many characters one becomes when the form takes it apart.
std::size_t decomposed_length(std::string_view character, NormalForm form);

}  // namespace treadle
