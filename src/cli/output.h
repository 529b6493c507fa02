#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

#include "treadle/error.h"

namespace treadle::cli {

/// Whoever read standard output has gone, as `head` does. The program ends quietly.
class OutputClosed : public Error {
  using Error::Error;
};

/// Writes to standard output at once. Throws OutputClosed, or FileError if the disk is full, say.
void write_output(std::string_view text);

template <class... Args>
void print(fmt::format_string<Args...> format, Args&&... args) {
  write_output(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace treadle::cli
