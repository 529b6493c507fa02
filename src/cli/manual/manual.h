#pragma once

// The man page and the shells' completions, made from the options that the commands declare.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/options.h"

namespace treadle::cli {

struct Usage {
  std::string_view command;
  std::string_view summary;
  /// The positional ones, in order.
  std::vector<Option> arguments;
  std::vector<Option> options;
};

std::string man_page(std::span<const Usage> usages);

std::string bash_completion(std::span<const Usage> usages);
std::string zsh_completion(std::span<const Usage> usages);
std::string fish_completion(std::span<const Usage> usages);

/// Puts a backslash before each of the `special` characters.
std::string escaped(std::string_view text, std::string_view special);

}  // namespace treadle::cli
