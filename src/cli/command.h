#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "cli/options.h"

namespace treadle::cluster {
class Peers;
}

namespace treadle::cli {

/// One subcommand. To add one, write its file, declare its maker here, and list it in main.cpp.
class Command {
 public:
  virtual ~Command() = default;

  /// Binds options to members.
  virtual void declare(Options& options) = 0;

  /// Returns the exit status. An exception becomes one line on standard error, and status 1, or 2 for a UsageError.
  virtual int run() = 0;

  /// The same on each rank of a job that mpirun started.
  virtual int run_split(cluster::Peers& /*peers*/) {
    throw UsageError("only run and serve can be split over ranks. Start this command without mpirun");
  }
};

std::unique_ptr<Command> make_bench_command();
std::unique_ptr<Command> make_chat_command();
std::unique_ptr<Command> make_convert_command();
std::unique_ptr<Command> make_devices_command();
std::unique_ptr<Command> make_embed_command();
std::unique_ptr<Command> make_finetune_command();
std::unique_ptr<Command> make_inspect_command();
std::unique_ptr<Command> make_load_test_command();
std::unique_ptr<Command> make_perplexity_command();
std::unique_ptr<Command> make_rerank_command();
std::unique_ptr<Command> make_run_command();
std::unique_ptr<Command> make_serve_command();
std::unique_ptr<Command> make_template_command();
std::unique_ptr<Command> make_tokenize_command();
std::unique_ptr<Command> make_ops_command();

struct CommandEntry {
  std::string_view name;
  std::string_view summary;
  std::unique_ptr<Command> (*make)();
};

/// The command that the arguments name, with its options set, or null if they asked for help or the version, which has
/// then been printed. Throws UsageError.
std::unique_ptr<Command> parse_command_line(std::span<const CommandEntry> entries, int argc, const char* const* argv);

}  // namespace treadle::cli
