// Gives each file to a target, without libFuzzer, and prints whether it was taken.

#include <fmt/core.h>

#include <fstream>
#include <iterator>
#include <span>
#include <string>

#include "fuzz/targets.h"

int main(int count, char** arguments) {
  for (const char* path : std::span(arguments, count).subspan(1)) {
    std::ifstream file(path, std::ios::binary);
    treadle::fuzz::require(file.is_open(), "the input is there");
    const std::string input(std::istreambuf_iterator<char>(file), {});
    fmt::print("{} {}\n", treadle::fuzz::run_target(input) ? "took" : "refused", path);
    std::fflush(stdout);
  }
}
