#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "cli/manual/manual.h"

namespace treadle::cli {
namespace {

/// What the help calls a value that is a path.
constexpr std::array kPathWords{"ADAPTER", "FILE", "FOLDER", "MODEL", "OUT", "PATH"};

/// The values that the option takes, between spaces, or nothing if it does not list them.
std::string choices(const Option& option) {
  if (option.value_name.find('|') == std::string::npos) return "";
  std::string words = option.value_name;
  std::ranges::replace(words, '|', ' ');
  return words;
}

bool takes_path(const Option& option) {
  const std::string label = option.names + " " + option.value_name;
  return std::ranges::any_of(kPathWords, [&](const char* word) { return label.find(word) != std::string::npos; });
}

/// In single quotes, for bash and zsh.
std::string sh_quoted(std::string_view text) {
  std::string result = "'";
  for (const char letter : text) result += letter == '\'' ? "'\\''" : std::string(1, letter);
  return result + "'";
}

/// Statements that offer an option's values.
std::string bash_values(const Option& option) {
  if (!choices(option).empty()) return fmt::format("offers={}", sh_quoted(choices(option)));
  return takes_path(option) ? "compopt -o default" : ":";
}

std::string bash_cases(const Usage& usage) {
  std::string text;
  std::string flags;
  for (const Option& option : usage.options) {
    for (const std::string& flag : comma_separated(option.names)) {
      flags += (flags.empty() ? "" : " ") + flag;
      if (!option.value_name.empty())
        text += fmt::format("    '{} {}') {} ;;\n", usage.command, flag, bash_values(option));
    }
  }
  std::string arguments = usage.arguments.empty() ? ":; " : "";
  for (const Option& argument : usage.arguments) arguments += bash_values(argument) + "; ";
  return text + fmt::format("    '{} '*) if [[ $word == -* ]]; then offers='{}'; else {}fi ;;\n", usage.command, flags,
                            arguments);
}

/// The end of a specification for _arguments.
std::string zsh_values(const Option& option, std::string_view label) {
  std::string action = takes_path(option) ? "_files" : " ";
  if (!choices(option).empty()) action = "(" + choices(option) + ")";
  return fmt::format(":{}:{}", escaped(label, ":"), action);
}

std::string zsh_case(const Usage& usage) {
  std::string text = fmt::format("  {}) _arguments", usage.command);
  const auto add = [&](const Option& option, const std::string& specification) {
    text += " \\\n    " + sh_quoted((option.repeatable ? "*" : "") + specification);
  };
  for (const Option& argument : usage.arguments) add(argument, zsh_values(argument, argument.names));
  for (const Option& option : usage.options) {
    const std::string help = "[" + escaped(option.help, "\\[]") + "]";
    for (const std::string& flag : comma_separated(option.names)) {
      if (option.value_name.empty()) {
        add(option, flag + help);
      } else {
        add(option, fmt::format("{}{}{}{}", flag, flag.starts_with("--") ? "=" : "", help,
                                zsh_values(option, option.value_name)));
      }
    }
  }
  return text + " ;;\n";
}

std::string fish_quoted(std::string_view text) { return "'" + escaped(text, "\\'") + "'"; }

std::string fish_values(const Option& option) {
  if (!choices(option).empty()) return " -f -a " + fish_quoted(choices(option));
  return takes_path(option) ? " -F" : " -f";
}

std::string fish_lines(const Usage& usage) {
  std::string text = fmt::format("complete -c treadle -n __fish_use_subcommand -a {} -d {}\n", usage.command,
                                 fish_quoted(usage.summary));
  const std::string start = fmt::format("complete -c treadle -n '__treadle_runs {}'", usage.command);
  for (const Option& argument : usage.arguments) text += start + fish_values(argument) + "\n";
  for (const Option& option : usage.options) {
    text += start;
    for (const std::string& flag : comma_separated(option.names)) {
      text += flag.starts_with("--") ? " -l " + flag.substr(2) : " -s " + flag.substr(1);
    }
    if (!option.value_name.empty()) text += " -r" + fish_values(option);
    text += " -d " + fish_quoted(option.help) + "\n";
  }
  return text;
}

}  // namespace

std::string bash_completion(std::span<const Usage> usages) {
  std::string commands;
  std::string cases;
  for (const Usage& usage : usages) {
    commands += fmt::format("{} ", usage.command);
    cases += bash_cases(usage);
  }
  return fmt::format(R"(_treadle() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}} offers=
  # --flag=value comes as three words.
  if [[ $word == = ]]; then word=; elif [[ $before == = ]]; then before=${{COMP_WORDS[COMP_CWORD - 2]}}; fi
  if ((COMP_CWORD == 1)); then
    offers='{}--help --version'
  else
    case "${{COMP_WORDS[1]}} $before" in
{}    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$word")
}}
complete -F _treadle treadle
)",
                     commands, cases);
}

std::string zsh_completion(std::span<const Usage> usages) {
  std::string commands;
  std::string cases;
  for (const Usage& usage : usages) {
    commands += fmt::format("    {}\n", sh_quoted(fmt::format("{}:{}", usage.command, usage.summary)));
    cases += zsh_case(usage);
  }
  return fmt::format(R"(#compdef treadle

if ((CURRENT == 2)); then
  local -a offers=(
{}  )
  _describe command offers
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                     commands, cases);
}

std::string fish_completion(std::span<const Usage> usages) {
  std::string text = R"(function __treadle_runs
  set -l words (commandline -opc)
  test "$words[2]" = $argv[1]
end

complete -c treadle -f
)";
  for (const Usage& usage : usages) text += fish_lines(usage);
  return text;
}

}  // namespace treadle::cli
