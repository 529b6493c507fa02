#pragma once

// Names, keywords and lists, read alike in every locale. In a Turkish one, <cctype> does not pair "i" with "I".

#include <string>
#include <string_view>
#include <vector>

namespace treadle {

inline std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return result;
}

inline std::string upper_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'a' && letter <= 'z') letter -= 'a' - 'A';
  }
  return result;
}

/// Empty items are kept.
inline std::vector<std::string> comma_separated(std::string_view text) {
  std::vector<std::string> items(1);
  for (const char letter : text) {
    if (letter == ',') {
      items.emplace_back();
    } else {
      items.back() += letter;
    }
  }
  return items;
}

}  // namespace treadle
