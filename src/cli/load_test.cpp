#include <atomic>
#include <csignal>
#include <random>

#include "base/fail.h"
#include "base/files.h"
#include "base/output_file.h"
#include "base/progress_bar.h"
#include "base/text_lines.h"
#include "cli/command.h"
#include "cli/load/plots.h"
#include "cli/load/report.h"
#include "cli/load/started_server.h"
#include "cli/output.h"

namespace treadle::cli {
namespace {

using Span = Range<std::int64_t>;

constexpr Span kLengths{1, 1 << 20};
constexpr Span kIds{0, 1 << 30};
constexpr Span kRequests{1, 1'000'000};
constexpr Range<float> kSeconds{0.001F, 1e6F};

std::atomic<bool> interrupted = false;

/// A signal that would end the program becomes an exception, on whose way out a started server is stopped.
void defer_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    if (std::signal(signal, [](int) { interrupted = true; }) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

void check_signals() {
  if (interrupted) fail<Error>("the load test was interrupted");
}

/// Reads "128-512", or "128" for both ends.
auto span_within(Span limits) {
  return [limits](std::string_view text) {
    const std::size_t dash = text.find('-', 1);
    const std::int64_t least = parse_number(text.substr(0, dash), limits);
    if (dash == std::string_view::npos) return Span{least, least};
    return Span{least, parse_number(text.substr(dash + 1), Span{least, limits.most})};
  };
}

std::string valid_text(const std::string& text) { return decode_text(text, "the text", LineEnds::keep); }

std::vector<std::string> read_prompts(const std::string& path) {
  std::vector<std::string> prompts;
  TextLines lines(path);
  while (std::optional<std::string> line = lines.next()) {
    if (!line->empty()) prompts.push_back(std::move(*line));
  }
  if (prompts.empty()) fail<ValueError>("{} holds no prompt", lines.name());
  return prompts;
}

class LoadTestCommand final : public Command {
 public:
  void declare(Options& options) override {
    options.parsed("URL", "TEXT", address_, load::Address::parse, "The server, such as http://127.0.0.1:8080")
        .required = true;
    options.parsed("--model", "NAME", workload_.model, valid_text, "The model to ask for. Default: none is named");
    options.text("--api-key", "KEY", api_key_, "Sent as a bearer token").variable = "TREADLE_API_KEY";
    options.number("-n,--requests", requests_, kRequests, "Default: 32, or one for each prompt of the file");
    options.number("--concurrency", concurrency_, {1, 10'000}, "Clients that each send one at a time. Default: 8");
    options.number("--rate", workload_.rate, {1e-3F, 1e6F},
                   "Requests a second, at random times, however many are open");
    options.parsed("--prompt-tokens", "A[-B]", prompt_tokens_, span_within(kLengths),
                   "The lengths of made-up prompts. Default: 128-512");
    options.parsed("--token-ids", "A[-B]", token_ids_, span_within(kIds), "The ids in them. Default: 100-999");
    options.text("-f,--file", "FILE", file_, "Take the prompts from a file, one a line");
    options.parsed("--output-tokens", "A[-B]", workload_.output_tokens, span_within(kLengths),
                   "The lengths of replies. Default: 64-128");
    options.flag("--allow-eos", workload_.allow_eos, "Let replies end sooner: do not send ignore_eos");
    options.flag("--chat", workload_.chat, "Send each prompt as a user's message; made-up ones are then words");
    options.parsed("--extra", "JSON", workload_.extra, load::extra_fields, "An object of more fields for each request");
    options.number("--seed", seed_, {}, "Repeats a workload exactly. Default: a new one, which is printed");
    options.number("--timeout", timeout_, kSeconds, "The seconds after which a request has failed. Default: 600");
    options.text("--start", "COMMAND", start_, "Start the server with this shell command, and stop it afterwards");
    options.number("--start-timeout", start_timeout_, kSeconds, "The seconds to wait for its health. Default: 600");
    options.text("-o,--output", "FOLDER", folder_, "Write results.json, two plots and the server's log here");
    options.parsed("--label", "TEXT", label_, valid_text, "What the plots call the server. Default: its address");
    options.flag("--json", json_, "Print one JSON object");
  }

  int run() override {
    if (start_timeout_ && !start_) fail<UsageError>("--start-timeout needs --start");
    if (label_ && !folder_) fail<UsageError>("--label is for the plots, which need -o");
    complete_workload();
    if (folder_) make_folder();
    const std::vector<load::Outcome> outcomes = measure();
    const load::Summary summary = load::summarize(outcomes);
    if (folder_) {
      const std::string label = label_.value_or(address_.root);
      write_file(*folder_ / "results.json", load::json_report(summary, *seed_, outcomes));
      write_file(*folder_ / "first-token.svg", load::first_token_plot(outcomes, label));
      write_file(*folder_ / "token-rate.svg", load::token_rate_plot(outcomes, summary, label));
    }
    write_output(json_ ? load::json_report(summary, *seed_, outcomes) : load::text_report(summary, *seed_));
    for (const load::Outcome& outcome : outcomes) {
      if (outcome.finished()) continue;
      fail<NetworkError>("{} of {} requests failed. The first: {}", summary.failed, outcomes.size(), outcome.error);
    }
    return 0;
  }

 private:
  void complete_workload() {
    if (concurrency_ && workload_.rate) fail<UsageError>("give --concurrency or --rate, not both");
    if (file_ && prompt_tokens_) fail<UsageError>("--prompt-tokens is for made-up prompts, not those of a file");
    if (token_ids_ && (file_ || workload_.chat)) fail<UsageError>("with --file or --chat, prompts have no --token-ids");
    if (file_) workload_.prompts = read_prompts(*file_);
    if (prompt_tokens_) workload_.prompt_tokens = *prompt_tokens_;
    if (token_ids_) workload_.token_ids = *token_ids_;
    if (!seed_) seed_ = std::random_device()();
    workload_.seed = *seed_;
    workload_.requests = requests_.value_or(file_ ? std::ssize(workload_.prompts) : 32);
  }

  void make_folder() const {
    std::error_code error;
    std::filesystem::create_directories(*folder_, error);
    if (error) fail<FileError>("cannot make the folder {}: {}", folder_->string(), error.message());
  }

  std::vector<load::Outcome> measure() {
    const load::Client client(address_, api_key_, timeout_);
    defer_signals();
    const std::unique_ptr<ChildProcess> server =
        start_ ? load::start_server(*start_, client, folder_.value_or("."), start_timeout_.value_or(600), check_signals)
               : nullptr;
    const std::int64_t concurrency = workload_.rate ? workload_.requests : concurrency_.value_or(8);
    load::Workload workload(std::move(workload_));
    ProgressBar bar;
    return client.run(workload, concurrency, [&](const Progress& progress) {
      check_signals();
      bar.update(progress);
    });
  }

  load::Address address_;
  load::WorkloadOptions workload_;
  std::string api_key_;
  std::optional<std::int64_t> requests_, concurrency_;
  std::optional<Span> prompt_tokens_, token_ids_;
  std::optional<std::uint64_t> seed_;
  std::optional<std::string> file_, start_, label_;
  std::optional<std::filesystem::path> folder_;
  float timeout_ = 600;
  std::optional<float> start_timeout_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_load_test_command() { return std::make_unique<LoadTestCommand>(); }

}  // namespace treadle::cli
