// For test_downloads.py: `cancel_download MODEL [FILE]` loads a model until SIGINT comes, or until a part of FILE has
// arrived. It prints how that ended, waits for a line of input, and loads the model again.

#include <csignal>
#include <cstdio>

#include "treadle/engine.h"

using namespace treadle::engine;

namespace {

Cancellation cancellation;

void try_to_load(const char* name, std::string_view fatal_file) {
  const auto on_progress = [&](const Progress& progress) {
    if (progress.stage == Stage::download && progress.name == fatal_file && progress.done > 0) cancellation.cancel();
  };
  try {
    const Model model(name, {.threads = 1}, {&cancellation, on_progress});
    std::printf("loaded %s\n", model.info().architecture.c_str());
  } catch (const Cancelled&) {
    std::puts("cancelled");
  } catch (const treadle::Error& error) {
    std::printf("failed: %s\n", error.what());
  }
  std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) {
  std::signal(SIGINT, [](int) { cancellation.cancel(); });
  set_log_callback(
      [](LogLevel, std::string_view line) { std::fprintf(stderr, "%.*s\n", int(line.size()), line.data()); },
      LogLevel::debug);
  try_to_load(argv[1], argc > 2 ? argv[2] : "");
  std::getchar();
  cancellation.reset();
  try_to_load(argv[1], "");
}
