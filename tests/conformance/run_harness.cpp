// Runs the conformance harness on the CPU. It links only the tensor library, so it can be cross-compiled and emulated.

#include <fmt/core.h>

#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include "conformance/harness.h"
#include "conformance/selection.h"

int main(int argc, char** argv) {
  using namespace treadle;
  const std::vector<std::string> words(argv, argv + argc);
  if (words.size() < 2 || words.size() > 5) {
    fmt::print(stderr,
               "usage: run_harness ISA [THREADS [SAMPLE [OPS]]]\n"
               "  ISA      an instruction set, or \"best\"\n"
               "  SAMPLE   N runs every Nth case of each op\n"
               "  OPS      op names and labels of cases, separated by commas\n");
    return 2;
  }
  const auto word = [&](std::size_t index, const char* absent) { return index < words.size() ? words[index] : absent; };
  try {
    const std::string isa = words[1] == "best" ? cpu_instruction_sets().front() : words[1];
    const int threads = std::stoi(word(2, "2"));
    const conformance::Cases cases =
        conformance::select(conformance::all_cases(), {.ops = word(4, ""), .sample = std::stoi(word(3, "1"))});
    const conformance::RunOptions options = {.format = conformance::OutputFormat::failures,
                                             .repeat_command = fmt::format("{} {} {} 1", words[0], isa, threads)};
    return run_tests(cases, open_device("cpu", {threads, isa}), options).succeeded() ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
