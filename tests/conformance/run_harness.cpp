// Runs the conformance harness. It links only the tensor library, so it can be cross-compiled and emulated.

#include <fmt/core.h>

#include <cstdio>
#include <exception>
#include <string>
#include <string_view>
#include <vector>

#include "conformance/harness.h"
#include "conformance/selection.h"

namespace treadle::conformance {
namespace {

constexpr std::string_view kUsage =
    "usage: run_harness [FLAG...] ISA [THREADS [SAMPLE [OPS]]]\n"
    "  --grad, --perf, --support  a mode other than test\n"
    "  --eager                    times calls, and not replays\n"
    "  --all, --csv               reports every case, and not only failures\n"
    "  --seed=N                   chooses the inputs\n"
    "  --params=TEXT              only the cases whose parameters hold TEXT\n"
    "  ISA      an instruction set, \"best\", or a device such as opencl:0\n"
    "  SAMPLE   N runs every Nth case of each op\n"
    "  OPS      op names and labels of cases, separated by commas\n";

void take_flag(const std::string& flag, RunOptions& options, Selection& selection) {
  const std::string value = flag.substr(flag.find('=') + 1);
  if (flag == "--eager") {
    options.timing.eager = true;
  } else if (flag == "--all" || flag == "--csv") {
    options.format = flag == "--csv" ? OutputFormat::csv : OutputFormat::console;
  } else if (flag.starts_with("--seed=")) {
    options.seed = std::stoull(value);
  } else if (flag.starts_with("--params=")) {
    selection.accepts_params = [value](std::string_view params) { return params.find(value) != params.npos; };
  } else {
    options.mode = parse_mode(flag.substr(2));
  }
}

int run(const std::vector<std::string>& arguments) {
  RunOptions options = {.format = OutputFormat::failures};
  Selection selection;
  std::vector<std::string> words;
  std::string flags;
  for (const std::string& argument : arguments) {
    if (argument.starts_with("--") && argument != "--help") {
      take_flag(argument, options, selection);
      if (!argument.starts_with("--params=")) flags += " " + argument;
    } else {
      words.push_back(argument);
    }
  }
  if (words.size() < 2 || words.size() > 5 || words[1] == "--help") {
    fmt::print(stderr, "{}", kUsage);
    return 2;
  }
  const bool has_figures = options.mode == Mode::perf || options.mode == Mode::support;
  if (has_figures && options.format == OutputFormat::failures) options.format = OutputFormat::console;

  const auto word = [&](std::size_t index, const char* absent) { return index < words.size() ? words[index] : absent; };
  const std::string isa = words[1] == "best" ? cpu_instruction_sets().front() : words[1];
  const int threads = std::stoi(word(2, "2"));
  selection.sample = std::stoi(word(3, "1"));
  selection.ops = word(4, "");
  options.repeat_command = fmt::format("{}{} {} {} 1", words[0], flags, isa, threads);
  const Cases cases = select(cases_for(options.mode), selection);
  Device& device = isa.find(':') != isa.npos ? open_device(isa) : open_device("cpu", {threads, isa});
  return run_tests(cases, device, options).succeeded() ? 0 : 1;
}

}  // namespace
}  // namespace treadle::conformance

int main(int argc, char** argv) {
  try {
    return treadle::conformance::run({argv, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
