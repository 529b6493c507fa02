#pragma once

// For the few calls into the C library that would otherwise follow the host program's locale.

#include <clocale>
#include <cstring>
#include <string>

namespace treadle {

inline locale_t c_locale() {
  static const locale_t locale = newlocale(LC_ALL_MASK, "C", nullptr);
  return locale;
}

/// What an errno means, in English.
inline std::string error_text(int code) { return strerror_l(code, c_locale()); }

}  // namespace treadle
