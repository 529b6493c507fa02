#include <CLI/CLI.hpp>

#include "base/ascii.h"
#include "base/environment.h"
#include "base/fail.h"
#include "cli/command.h"
#include "cli/output.h"

namespace treadle::cli {
namespace {

bool is_on(const std::string& value) {
  const std::string lower = lower_case(value);
  if (lower == "1" || lower == "true" || lower == "yes" || lower == "on") return true;
  if (lower == "0" || lower == "false" || lower == "no" || lower == "off") return false;
  fail<UsageError>("\"{}\" is neither 1 nor 0", value);
}

CLI::Option* bind(const Option& option, CLI::App& app) {
  std::string help = option.help;
  if (!option.foreign_flag.empty()) help += fmt::format(" [{}]", option.foreign_flag);
  for (const std::string& variable : {option.variable, option.foreign_variable}) {
    if (!variable.empty()) help += fmt::format(" [${}]", variable);
  }
  if (option.value_name.empty()) return app.add_flag(option.names)->description(help);
  return app.add_option(option.names)
      ->description(help)
      ->type_name(option.value_name)
      ->required(option.required)
      ->allow_extra_args(option.repeatable && !option.names.starts_with('-'))
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

/// `source` is the flag or variable that the value came from.
void deliver(const Option& option, const std::string& value, std::string_view source) {
  try {
    if (!option.value_name.empty()) {
      option.take(value);
    } else if (is_on(value)) {
      option.take("");
    }
  } catch (const Error& error) {
    fail<UsageError>("{}: {}", source, error.what());
  }
}

void deliver(const Option& option, const CLI::Option& parsed) {
  const std::vector<std::string>& values = parsed.results();
  if (values.size() > 1 && !option.repeatable) fail<UsageError>("{} is given more than once", parsed.get_name());
  for (const std::string& value : values) deliver(option, value, parsed.get_name());
  if (!values.empty()) return;
  for (const std::string& variable : {option.variable, option.foreign_variable}) {
    if (const auto value = environment(variable.c_str())) return deliver(option, *value, variable);
  }
}

/// The parser takes its arguments last first, and would read a foreign flag as several flags of one letter.
std::vector<std::string> prepare_arguments(std::span<const char* const> given, const Options& options) {
  std::vector<std::string> arguments(given.rbegin(), given.rend());
  for (const Option& option : options.all()) {
    if (!option.foreign_flag.empty()) std::ranges::replace(arguments, option.foreign_flag, option.names);
  }
  return arguments;
}

const CommandEntry* find_entry(std::span<const CommandEntry> entries, std::string_view name) {
  const auto found =
      std::find_if(entries.begin(), entries.end(), [&](const auto& entry) { return entry.name == name; });
  return found == entries.end() ? nullptr : &*found;
}

void print_overview(std::span<const CommandEntry> entries) {
  print("Runs transformer models.\nUsage: treadle COMMAND [OPTIONS]\n\n");
  for (const CommandEntry& entry : entries) print("  {:<12}{}\n", entry.name, entry.summary);
  print("\n`treadle COMMAND --help` lists a command's options, and `treadle --version` prints the version.\n");
}

}  // namespace

std::unique_ptr<Command> parse_command_line(std::span<const CommandEntry> entries, int argc, const char* const* argv) {
  if (argc < 2) fail<UsageError>("a command is needed. See `treadle --help`");
  const std::string_view name = argv[1];
  if (name == "-h" || name == "--help" || name == "help") {
    print_overview(entries);
    return nullptr;
  }
  if (name == "--version") {
    print("treadle {}\n", TREADLE_VERSION);
    return nullptr;
  }
  const CommandEntry* const entry = find_entry(entries, name);
  if (entry == nullptr) fail<UsageError>("there is no command \"{}\". See `treadle --help`", name);

  std::unique_ptr<Command> command = entry->make();
  Options options;
  command->declare(options);

  CLI::App app(std::string(entry->summary), fmt::format("treadle {}", name));
  std::vector<const CLI::Option*> parsed;
  for (const Option& option : options.all()) parsed.push_back(bind(option, app));
  app.allow_extras();
  try {
    app.parse(prepare_arguments({argv + 2, argv + argc}, options));
  } catch (const CLI::CallForHelp&) {
    write_output(app.help());
    return nullptr;
  } catch (const CLI::ParseError& error) {
    // A mistyped flag is the likelier cause of whatever else is wrong.
    if (app.remaining().empty()) fail<UsageError>("{}. See `treadle {} --help`", error.what(), name);
  }
  for (const std::string& extra : app.remaining()) {
    if (extra != "--") fail<UsageError>("{0} does not take \"{1}\". See `treadle {0} --help`", name, extra);
  }
  for (std::size_t i = 0; i < parsed.size(); ++i) deliver(options.all()[i], *parsed[i]);
  return command;
}

}  // namespace treadle::cli
