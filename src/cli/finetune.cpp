#include "train/finetune.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/fail.h"
#include "base/files.h"
#include "base/log.h"
#include "base/output_file.h"
#include "base/progress_bar.h"
#include "cli/chart.h"
#include "cli/command.h"
#include "cli/model_options.h"
#include "cli/output.h"
#include "cli/stop_signal.h"

namespace treadle::cli {
namespace {

using train::LogRow;

constexpr auto kProgressInterval = std::chrono::seconds(5);
constexpr std::string_view kValidationColour = "#d1612c";
constexpr Range<std::int64_t> kCounts{1, 1'000'000'000};
constexpr Range<float> kAmounts{0, 1e6F};

/// Those of the options for a model that have no meaning here.
constexpr std::string_view kUnusedOptions[] = {"--split", "--kv-type", "--eager", "--lora"};

std::string loss_plot(const train::Log& rows, std::string_view label) {
  float highest = 0;
  for (const LogRow& row : rows) highest = std::fmax(highest, std::fmax(row.loss, row.validation_loss));
  const Chart chart{{"Step", static_cast<double>(rows.size() - 1)}, {"Loss", highest}};
  std::string marks;
  int lines = 0;
  const auto draw = [&](std::string_view name, float LogRow::* column, std::string_view colour) {
    std::string points;
    for (std::size_t step = 0; step < rows.size(); ++step) {
      const float loss = rows[step].*column;
      if (!std::isnan(loss)) points += fmt::format("{:.1f},{:.1f} ", chart.x(static_cast<double>(step)), chart.y(loss));
    }
    if (points.empty()) return;
    marks += fmt::format(R"(<polyline class="{0}" points="{1}" fill="none" stroke="{2}" stroke-width="1.5"/>)"
                         R"(<text x="{3}" y="{4}" text-anchor="start" fill="{2}">{0}</text>)",
                         name, points, colour, chart.x(0) + 8, chart.y(0) - 8 - 16 * lines++) +
             '\n';
  };
  draw("training", &LogRow::loss, kColour);
  draw("validation", &LogRow::validation_loss, kValidationColour);
  return chart.document("Loss", label, marks);
}

/// The text that is given and the text that is learned, in turn.
std::vector<std::string> parts_of(const train::Passage& passage, const Tokenizer& tokenizer) {
  std::vector<std::string> parts;
  const std::span<const TokenId> tokens = passage.tokens;
  for (std::size_t first = 0, end = 0; first < tokens.size(); first = end) {
    while (end < tokens.size() && passage.learned[end] == passage.learned[first]) ++end;
    parts.push_back(tokenizer.decode(tokens.subspan(first, end - first), {.continues_text = first > 0}));
  }
  return parts;
}

/// Shows a run on standard error, and as JSON Lines on standard output if that is asked for.
class Display final : public train::Observer {
 public:
  Display(std::filesystem::path folder, bool json) : folder_(std::move(folder)), json_(json) {}

  void read_data(const Progress& progress) override { bar_.update(progress); }

  // Until now there was nothing to save, so a signal simply ended the program.
  void started() override { signal_.emplace(); }
  bool wants_to_stop() override { return is_output_closed_ || signal_->has_come(); }

  void stepped(const train::StepReport& report) override {
    const LogRow& row = report.row;
    print_json(fmt::format(R"("step": {}, "loss": {}, "learning_rate": {}, "gradient_norm": {}, "tokens": {}, )"
                           R"("learned_tokens": {}, "seconds": {})",
                           report.step, row.loss, row.learning_rate, row.gradient_norm, report.tokens,
                           report.learned_tokens, report.seconds));
    ++steps_;
    tokens_ += static_cast<double>(report.tokens);
    seconds_ += report.seconds;
    const auto now = std::chrono::steady_clock::now();
    if (now < next_line_ && report.step < report.steps) return;
    next_line_ = now + kProgressInterval;
    log(LogLevel::info, "step {} of {}: loss {:.4f}, {:.0f} tokens/s, {} left", report.step, report.steps, row.loss,
        tokens_ / seconds_, format_duration(seconds_ / steps_ * static_cast<double>(report.steps - report.step)));
  }

  void validated(std::int64_t step, float loss) override {
    print_json(fmt::format(R"("step": {}, "validation_loss": {})", step, loss));
    log(LogLevel::info, "validation loss after {} steps: {:.4f}", step, loss);
  }

  void saved(const train::Log& rows) override {
    write_file(folder_ / train::kPlotName, loss_plot(rows, printable(folder_.string())));
  }

 private:
  /// If the reader has gone, the run stops as it does for a signal, so that no work is lost.
  void print_json(const std::string& fields) {
    try {
      if (json_) print("{{{}}}\n", fields);
    } catch (const OutputClosed&) {
      is_output_closed_ = true;
    }
  }

  std::filesystem::path folder_;
  bool json_;
  bool is_output_closed_ = false;
  ProgressBar bar_;
  std::optional<StopSignal> signal_;
  std::chrono::steady_clock::time_point next_line_;
  // Since this process started.
  double steps_ = 0;
  double tokens_ = 0;
  double seconds_ = 0;
};

class FinetuneCommand final : public Command {
 public:
  void declare(Options& options) override {
    model_.declare(options);
    for (const std::string_view unused : kUnusedOptions) options.remove(unused);
    options.text("-f,--file", "FILE", run_.data, R"(JSON Lines of {"text"} or {"messages"}, or - for standard input)")
        .required = true;
    options.text("-o,--output", "FOLDER", run_.folder, "For the adapter. A run that stopped there goes on");
    options.flag("--dry-run", dry_run_, "Only check the options and the data, and print what would be learned");
    options.flag("--overwrite", run_.overwrite, "Replace an adapter that is there, or another run's checkpoint");
    options.flag("--truncate", run_.reading.truncate, "Cut examples to --context, instead of refusing longer ones");
    options.flag("--parse-special", run_.reading.parse_special,
                 "Read special tokens from the data, as transformers does");
    options.text("--validation", "FILE", run_.validation_data, "Examples to measure the loss on");
    options.number("--validation-split", run_.validation_split, {0, 1},
                   "The share of the data to hold out for that. Default: 0.05, up to 100 examples");
    declare_adapter(options);
    declare_steps(options);
    options.choice("--checkpoint-activations", {"auto", "on", "off"}, recompute_,
                   "Compute each layer twice, to save memory. Default: auto");
    options.number("--validate-every", run_.validate_every, kCounts, "In steps. Default: ten times in a run");
    options.number("--save-every", run_.save_every, kCounts, "Steps between checkpoints. Default: once a minute");
    options.flag("--json", json_, "Print a JSON object for each step and each validation");
  }

  int run() override {
    settle_options();
    if (!run_.start) warn_of_unread_adapter("--from");
    const Devices devices = model_.devices();
    if (dry_run_) {
      print_examples();
      return 0;
    }
    Display display(run_.folder, json_);
    const std::string folder = display_name(run_.folder);
    if (!train::finetune(model_.open(), devices, model_.engine, run_, display)) {
      fail<Error>("stopped, with a checkpoint in {}. The same command goes on from there", folder);
    }
    log(LogLevel::info, "the adapter is in {0}. Use it with --lora {0}", folder);
    return 0;
  }

 private:
  void declare_adapter(Options& options) {
    options.number("--rank", rank_, {1}, fmt::format("Default: {}", run_.adapter.rank));
    options.number("--alpha", alpha_, kAmounts, "The adapter is scaled by this over its rank. Default: twice the rank");
    options.parsed("--targets", "NAME,...", run_.adapter.targets, comma_separated,
                   "Modules to adapt, such as q_proj,v_proj. Default: all linear ones but the head");
    options.text("--from", "ADAPTER", run_.start, "Train this adapter further, instead of a new one");
    options.number("--seed", run_.adapter.seed, {}, "For a new adapter, the split and the order. Default: 0");
  }

  void declare_steps(Options& options) {
    train::ScheduleOptions& schedule = run_.schedule;
    options.number("--batch", schedule.batch, kCounts, fmt::format("Examples in a step. Default: {}", schedule.batch));
    options.number("--epochs", epochs_, kCounts, fmt::format("Passes over the data. Default: {}", schedule.epochs));
    options.number("--steps", schedule.steps, kCounts, "In place of --epochs");
    options.number("--learning-rate", schedule.learning_rate, kAmounts,
                   fmt::format("AdamW's, at its highest. Default: {}", schedule.learning_rate));
    options.number("--warmup", schedule.warmup, {0}, "Steps in which the rate rises from 0. Default: 5% of all");
    options.choice("--schedule", {std::begin(train::kDecayNames), std::end(train::kDecayNames)}, decay_,
                   "How the rate then falls. Default: cosine");
    options.number("--weight-decay", run_.weight_decay, kAmounts, "Default: 0");
    options.number("--clip", run_.clip, kAmounts, "The largest norm of the gradient, or 0 for any. Default: 1");
    options.value("--no-shuffle", "", "Keep the order of the file",
                  [&schedule](const std::string&) { schedule.shuffle = false; });
  }

  void print_examples() const {
    const train::DataReader reader(model_.open(), model_.engine.memory.context, run_.reading, train::local_time_now());
    const auto as_json = [&](const train::Passage& passage) {
      return json_array(parts_of(passage, reader.tokenizer()),
                        [](const std::string& part) { return json_string(part); });
    };
    ProgressBar bar;
    std::vector<std::filesystem::path> files{run_.data};
    if (run_.validation_data) files.push_back(*run_.validation_data);
    for (const std::filesystem::path& file : files) {
      for (const train::Example& example : reader.read(file, bar.callback()))
        print("{}\n", json_array(example, as_json));
    }
  }

  void settle_options() {
    if (epochs_ && run_.schedule.steps) fail<UsageError>("give --epochs or --steps, not both");
    if (run_.validation_data && run_.validation_split) {
      fail<UsageError>("give --validation or --validation-split, not both");
    }
    if (run_.start && (rank_ || alpha_ || !run_.adapter.targets.empty())) {
      fail<UsageError>("--from takes the rank, alpha and targets of its adapter, so they cannot be given");
    }
    if (run_.folder.empty() && !dry_run_) fail<UsageError>("--output is required");
    run_.adapter.rank = rank_.value_or(run_.adapter.rank);
    run_.adapter.alpha = alpha_ ? *alpha_ : 2 * static_cast<double>(run_.adapter.rank);
    run_.adapter.base_name = model_.model;
    run_.isa = model_.device_options.isa;
    run_.schedule.epochs = epochs_.value_or(run_.schedule.epochs);
    run_.schedule.decay = static_cast<train::Decay>(std::ranges::find(train::kDecayNames, decay_) - train::kDecayNames);
    if (recompute_ != "auto") run_.recompute = recompute_ == "on";
  }

  ModelOptions model_;
  train::FinetuneOptions run_;
  std::optional<std::int64_t> rank_;
  std::optional<float> alpha_;
  std::optional<std::int64_t> epochs_;
  std::string decay_ = "cosine";
  std::string recompute_ = "auto";
  bool dry_run_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_finetune_command() { return std::make_unique<FinetuneCommand>(); }

}  // namespace treadle::cli
