// Linked with the command in the place of parser.cpp, this makes a program that writes the manual into the current
// folder. So the manual knows every command and option, and the command carries none of this.

#include "base/output_file.h"
#include "cli/command.h"
#include "cli/manual/manual.h"

namespace treadle::cli {
namespace {

Usage usage_of(const CommandEntry& entry) {
  const std::unique_ptr<Command> command = entry.make();
  Options declared;
  command->declare(declared);
  declared.value("-h,--help", "", "Print the options", {});

  Usage usage{.command = entry.name, .summary = entry.summary};
  for (Option option : declared.all()) {
    option.take = {};  // It would outlive the command.
    (option.names.starts_with('-') ? usage.options : usage.arguments).push_back(std::move(option));
  }
  return usage;
}

}  // namespace

std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) result += '\\';
    result += letter;
  }
  return result;
}

std::unique_ptr<Command> parse_command_line(std::span<const CommandEntry> entries, int /*argc*/,
                                            const char* const* /*argv*/) {
  std::vector<Usage> usages;
  usages.reserve(entries.size());
  for (const CommandEntry& entry : entries) usages.push_back(usage_of(entry));
  write_file("treadle.1", man_page(usages));
  write_file("treadle.bash", bash_completion(usages));
  write_file("treadle.zsh", zsh_completion(usages));
  write_file("treadle.fish", fish_completion(usages));
  return nullptr;
}

}  // namespace treadle::cli
