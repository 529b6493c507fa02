#include <fmt/core.h>

#include "cli/manual/manual.h"

namespace treadle::cli {
namespace {

constexpr std::string_view kBeginning = R"(.nh
.ad l
.SH NAME
treadle \- run, serve and fine-tune transformer models
.SH SYNOPSIS
.B treadle
.I COMMAND
.RI [ OPTIONS ]
.br
.BR "treadle \-\-help" " | " \-\-version
.SH DESCRIPTION
A \fIMODEL\fR is a GGUF file, a Hugging Face folder, or a name on the hub: \fIowner/name\fR or
\fIowner/name:FILE.gguf\fR, which is downloaded once.
Results go to standard output, and logs to standard error.
An option wins over the environment variable that stands in for it.
.SH COMMANDS
)";

constexpr std::string_view kEnd = R"(.SH ENVIRONMENT
.TP
.B TREADLE_LOG
debug, info (the default), warning, error or off.
.TP
.B HF_HOME
Where downloads are kept. Default: ~/.cache/huggingface.
.TP
.B HF_TOKEN
A token for private and gated models.
.TP
.B HF_HUB_OFFLINE
If 1, only what has been downloaded is used.
.SH EXIT STATUS
0 if done, 1 on failure and 2 on bad usage. One line on standard error names the cause.
.SH EXAMPLES
.nf
treadle chat HuggingFaceTB/SmolLM2\-135M\-Instruct
treadle run model.gguf \-p "Why is the sky blue?"
treadle serve model.gguf \-\-port 8080
.fi
)";

/// For the inside of a line. A bare hyphen might be set as a dash, which a shell does not take.
std::string roff(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    if (letter == '\\') {
      result += "\\e";
    } else {
      result += escaped({&letter, 1}, "-");
    }
  }
  return result;
}

std::string bold(std::string_view text) { return fmt::format("\\fB{}\\fR", roff(text)); }
std::string italic(std::string_view text) { return fmt::format("\\fI{}\\fR", roff(text)); }

std::string with_value(const std::string& flags, const Option& option) {
  return option.value_name.empty() ? flags : flags + " " + italic(option.value_name);
}

std::string synopsis(const Usage& usage) {
  std::string line = bold(fmt::format("treadle {}", usage.command));
  for (const Option& argument : usage.arguments) {
    const std::string name = italic(argument.names) + (argument.repeatable ? "..." : "");
    line += argument.required ? " " + name : " [" + name + "]";
  }
  for (const Option& option : usage.options) {
    if (option.required) line += " " + with_value(bold(comma_separated(option.names).front()), option);
  }
  return line + " [" + italic("OPTIONS") + "]";
}

std::string paragraph(const std::string& heading, const Option& option) {
  std::string variables;
  for (const std::string& variable : {option.variable, option.foreign_variable}) {
    if (!variable.empty()) variables += fmt::format(" [${}]", variable);
  }
  return fmt::format(".TP\n{}\n\\&{}{}\n", heading, roff(option.help), variables);
}

std::string section(const Usage& usage) {
  std::string text = fmt::format(".SS {}\n{}\n.PP\n{}.\n", roff(usage.command), synopsis(usage), roff(usage.summary));
  for (const Option& argument : usage.arguments) text += paragraph(italic(argument.names), argument);
  for (const Option& option : usage.options) {
    std::string flags;
    for (const std::string& flag : comma_separated(option.names)) flags += (flags.empty() ? "" : ", ") + bold(flag);
    if (!option.foreign_flag.empty()) flags += ", " + bold(option.foreign_flag);
    text += paragraph(with_value(flags, option), option);
  }
  return text;
}

}  // namespace

std::string man_page(std::span<const Usage> usages) {
  std::string page =
      fmt::format(".TH TREADLE 1 \"\" \"treadle {}\" \"User Commands\"\n{}", TREADLE_VERSION, kBeginning);
  for (const Usage& usage : usages) page += section(usage);
  return page.append(kEnd);
}

}  // namespace treadle::cli
