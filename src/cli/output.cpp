#include "cli/output.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "base/fail.h"
#include "base/files.h"
#include "text/tokenizer/utf8.h"

namespace treadle::cli {

void write_output(std::string_view text) {
  if (text.empty()) return;
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  if (errno == EPIPE) fail<OutputClosed>("standard output was closed");
  fail<FileError>("cannot write to standard output: {}", std::generic_category().message(errno));
}

std::string escape_controls(std::string_view text) {
  std::string shown;
  while (true) {
    const std::size_t kept = text.find_first_of("\n\t");
    shown += printable(text.substr(0, kept), text.size());
    if (kept == std::string_view::npos) return shown;
    shown += text[kept];
    text.remove_prefix(kept + 1);
  }
}

void report_error(std::string message) {
  // A message may quote a file's content, which must neither break the line nor drive the terminal.
  std::replace_if(message.begin(), message.end(), [](unsigned char byte) { return byte < ' '; }, ' ');
  std::fprintf(stderr, "treadle: %s\n", escape_controls(message).c_str());
}

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (std::size_t at = 0; at < text.size(); at = utf8::next(text, at)) {
    const char32_t character = utf8::character_at(text, at);
    if (character == '"' || character == '\\') {
      quoted += {'\\', text[at]};
    } else if (character == '\n') {
      quoted += "\\n";
    } else if (character < ' ' || (character >= 0x7F && character < 0xA0)) {
      quoted += fmt::format("\\u{:04x}", static_cast<unsigned>(character));
    } else {
      quoted += text.substr(at, utf8::next(text, at) - at);
    }
  }
  return quoted + '"';
}

}  // namespace treadle::cli
