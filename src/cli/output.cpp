#include "cli/output.h"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "base/fail.h"

namespace treadle::cli {

void write_output(std::string_view text) {
  if (text.empty()) return;
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  if (errno == EPIPE) fail<OutputClosed>("standard output was closed");
  fail<FileError>("cannot write to standard output: {}", std::generic_category().message(errno));
}

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char byte : text) {
    if (byte == '"' || byte == '\\') {
      quoted += {'\\', byte};
    } else if (byte == '\n') {
      quoted += "\\n";
    } else if (static_cast<unsigned char>(byte) < ' ') {
      quoted += fmt::format("\\u{:04x}", static_cast<int>(byte));
    } else {
      quoted += byte;
    }
  }
  return quoted + '"';
}

}  // namespace treadle::cli
