#pragma once

#include <optional>
#include <string>

#include "base/files.h"
#include "cli/options.h"

namespace treadle::cli {

/// A text given as `-p TEXT` or as `-f FILE`.
struct TextOptions {
  std::optional<std::string> text;
  std::optional<std::string> file;

  void declare(Options& options) {
    options.text("-p,--prompt", "TEXT", text, "The text");
    options.text("-f,--file", "FILE", file, "A file that holds the text, or - for standard input");
  }

  /// How many of the two were given.
  int count() const { return (text ? 1 : 0) + (file ? 1 : 0); }

  std::string read(LineEnds line_ends) const { return file ? read_text_file(*file, line_ends) : text.value_or(""); }
};

}  // namespace treadle::cli
