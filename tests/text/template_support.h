#pragma once

#include <string>
#include <string_view>

#include "io/json.h"
#include "text/chat_template.h"
#include "treadle/error.h"

namespace treadle::test {

/// The tokens and the time of tests/oracles/chat_templates.py.
inline ChatDefaults oracle_defaults() {
  return {.bos_token = "<s>",
          .eos_token = "</s>",
          .now = std::tm{.tm_sec = 9,
                         .tm_min = 7,
                         .tm_hour = 14,
                         .tm_mday = 5,
                         .tm_mon = 1,
                         .tm_year = 124,
                         .tm_wday = 1,
                         .tm_yday = 35}};
}

inline MarkedText render(std::string_view source, std::string_view request = "{}") {
  return ChatTemplate(source).render(JsonValue::parse(request, "request").json(), oracle_defaults());
}

/// The text, with the user's parts between « and ».
inline std::string show_marks(const MarkedText& marked) {
  std::string shown;
  std::size_t copied = 0;
  for (const auto& [begin, end] : marked.user_ranges) {
    shown += marked.text.substr(copied, begin - copied) + "«" + marked.text.substr(begin, end - begin) + "»";
    copied = end;
  }
  return shown + marked.text.substr(copied);
}

}  // namespace treadle::test
