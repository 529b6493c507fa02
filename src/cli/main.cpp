#include <csignal>
#include <new>
#include <vector>

#include "cli/command.h"
#include "cli/cut_files.h"
#include "cli/output.h"
#include "cli/rank.h"
#include "core/timeline.h"

namespace treadle::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;

std::vector<CommandEntry> commands() {
  return {
      {"run", "Continue a prompt, or answer it", make_run_command},
      {"chat", "Hold a conversation", make_chat_command},
      {"serve", "Answer the OpenAI API over HTTP", make_serve_command},
      {"embed", "Turn each line of a file into a vector", make_embed_command},
      {"rerank", "Order the lines of a file by how well they answer a query", make_rerank_command},
      {"finetune", "Train a LoRA adapter on texts or chats", make_finetune_command},
      {"tokenize", "Turn text into token ids", make_tokenize_command},
      {"template", "Render a chat template", make_template_command},
      {"convert", "Write a model as GGUF, quantised or not", make_convert_command},
      {"inspect", "Describe a model, and the memory that it needs", make_inspect_command},
      {"perplexity", "Score a model on a text, or against another model", make_perplexity_command},
      {"bench", "Measure the speed of prompts and of decoding", make_bench_command},
      {"load-test", "Measure the latency and throughput of an OpenAI-compatible server", make_load_test_command},
      {"ops", "Test, time or list a device's kernels and gradients", make_ops_command},
      {"devices", "List the devices that can run a model", make_devices_command},
  };
}

int run_program(int argc, const char* const* argv) {
  std::signal(SIGPIPE, SIG_IGN);
  Rank rank;
  try {
    rank.join();
    report_cut_files();
    const std::unique_ptr<Command> command = parse_command_line(commands(), argc, argv);
    const int status = command ? rank.run(*command) : 0;
    if (rank.is_first()) finish_timeline();
    return rank.end(status);
  } catch (const OutputClosed&) {
    return rank.end(0);
  } catch (const UsageError& error) {
    return rank.fail(error.what(), kBadUsage);
  } catch (const std::bad_alloc&) {
    return rank.fail("out of memory", kFailed);
  } catch (const std::exception& error) {
    return rank.fail(error.what(), kFailed);
  }
}

}  // namespace
}  // namespace treadle::cli

int main(int argc, char** argv) { return treadle::cli::run_program(argc, argv); }
