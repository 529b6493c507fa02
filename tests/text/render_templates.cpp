// Reads [{"template", "request"}] from standard input, and prints a line for each: the prompt's bytes in hexadecimal,
// or "!" and the error. For tests/live/test_templates.py.

#include <fmt/core.h>

#include "text/template_support.h"

int main() {
  for (const treadle::JsonValue& job : treadle::JsonValue::read("-").elements()) {
    try {
      const treadle::ChatTemplate chat(job.get<std::string>("template"));
      for (const char byte : chat.render(job.at("request").json(), treadle::test::oracle_defaults()).text) {
        fmt::print("{:02x}", static_cast<unsigned char>(byte));
      }
    } catch (const treadle::Error& error) {
      fmt::print("!{}", error.what());
    }
    fmt::print("\n");
  }
}
