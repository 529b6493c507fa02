// resolve_model MODEL [--without-weights] prints each report of progress on a line, and then the path.

#include <fmt/core.h>

#include <cstdio>
#include <string_view>

#include "hub/hub.h"
#include "treadle/error.h"

int main(int count, char** arguments) {
  using namespace treadle;
  if (count < 2) return 2;
  const bool without_weights = count > 2 && std::string_view(arguments[2]) == "--without-weights";
  const auto report = [](const Progress& progress) {
    fmt::print("{} {} {}\n", progress.task, progress.done, progress.total);
    std::fflush(stdout);
  };
  try {
    const ModelFiles needed = without_weights ? ModelFiles::without_weights : ModelFiles::all;
    fmt::print("{}\n", resolve_model(arguments[1], needed, report).native());
    return 0;
  } catch (const Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
