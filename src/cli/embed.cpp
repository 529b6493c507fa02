// embed, and rerank, which is the same work on pairs.

#include <functional>

#include "base/fail.h"
#include "base/files.h"
#include "base/log.h"
#include "base/progress_bar.h"
#include "base/text_lines.h"
#include "cli/command.h"
#include "cli/model_options.h"
#include "cli/output.h"
#include "engine/embedder.h"
#include "engine/model_text.h"
#include "engine/pooling.h"

namespace treadle::cli {
namespace {

std::string json_floats(std::span<const float> values) {
  return json_array(values, [](float value) { return fmt::format("{}", value); });
}

/// Takes each line of a file through an Embedder, and holds no more of them than one step does.
class LinesCommand : public Command {
 public:
  void declare(Options& options) override {
    model_.engine.chunk = kEmbeddingChunk;
    model_.declare(options);
    options.remove("--kv-type");
    options.text("-f,--file", "FILE", file_, "One text a line, or - for standard input").required = true;
    options.flag("--truncate", text_options_.truncate, "Cut a text that is too long for the model, and do not fail");
    options.text("--prompt", "TEXT", text_options_.prompt, "Put this before each text, or before the query");
    options.text("--prompt-name", "NAME", prompt_name_, "The same with one of the model's own prompts");
  }

 protected:
  using Results = std::vector<std::vector<float>>;

  /// Hands the results of each step to `take`. With a query, each line is the second text of a pair.
  void run_lines(std::optional<Pooling> pooling, const std::optional<std::string>& query,
                 const std::function<void(const ModuleList&, Results&)>& take) {
    if (prompt_name_ && text_options_.prompt) fail<UsageError>("give --prompt or --prompt-name, not both");
    TextLines lines(file_);
    const Checkpoint checkpoint = model_.open();
    const Tokenizer tokenizer = ModelText(checkpoint).tokenizer();
    Embedder embedder(checkpoint, model_.devices(), model_.engine, pooling);
    const ModuleList& modules = embedder.modules();
    if (query && modules.dimensions != 1) {
      fail<UnsupportedError>("rerank needs one score, but the model gives {}. `embed --pooling rank` prints them all",
                             modules.dimensions);
    }
    if (prompt_name_) text_options_.prompt = named_prompt(modules, *prompt_name_);
    const EmbeddingText text(tokenizer, modules, text_options_);

    ProgressBar bar;
    std::vector<EmbeddingInput> waiting;
    const auto step = [&] {
      Results results = embedder.step(waiting);
      waiting.erase(waiting.begin(), waiting.begin() + std::ssize(results));
      take(modules, results);
      bar.update(lines.progress(query ? "ranking" : "embedding"));
    };
    std::int64_t cut_lines = 0;
    while (true) {
      // Whoever writes to a pipe may wait for these results before sending more.
      while (embedder.step_size(waiting) < waiting.size() || (!waiting.empty() && !lines.is_next_ready())) step();
      try {
        const std::optional<std::string> line = lines.next();
        if (!line) break;
        EmbeddingInput input = query ? text.pair(*query, *line) : text.text(*line);
        check(embedder, input, lines);
        cut_lines += input.truncated > 0 ? 1 : 0;
        waiting.push_back(std::move(input));
      } catch (const Error&) {
        // The output then ends just before the line at fault.
        if (!waiting.empty()) step();
        throw;
      }
    }
    if (!waiting.empty()) step();
    bar.update(lines.progress(query ? "ranking" : "embedding"));
    if (cut_lines > 0) {
      log(LogLevel::warning, "{} of {} lines were cut to {} tokens", cut_lines, lines.number(), modules.max_tokens);
    }
  }

 private:
  static void check(const Embedder& embedder, const EmbeddingInput& input, const TextLines& lines) {
    try {
      embedder.check(input);
    } catch (const LimitError& error) {
      fail<LimitError>("{}, line {}: {}. --truncate cuts it", lines.name(), lines.number(), error.what());
    } catch (const Error& error) {
      fail<ValueError>("{}, line {}: {}", lines.name(), lines.number(), error.what());
    }
  }

  ModelOptions model_;
  std::string file_;
  EmbeddingTextOptions text_options_;
  std::optional<std::string> prompt_name_;
};

class EmbedCommand final : public LinesCommand {
 public:
  void declare(Options& options) override {
    LinesCommand::declare(options);
    options.choice("--pooling", {"mean", "cls", "last", "none", "rank"}, pooling_, "Default: the model's own");
    options.flag("--normalize", normalize_, "Give each vector a length of 1, even if the model does not");
  }

  int run() override {
    const std::optional<Pooling> pooling = pooling_.empty() ? std::nullopt : std::optional(parse_pooling(pooling_));
    run_lines(pooling, {}, [&](const ModuleList& modules, Results& results) {
      std::string text;
      for (std::vector<float>& result : results) text += json_of(modules, result) + '\n';
      write_output(text);
    });
    return 0;
  }

 private:
  std::string json_of(const ModuleList& modules, std::vector<float>& result) const {
    const std::int64_t width = modules.dimensions;
    if (normalize_) result = unit_rows(result, width);
    if (!modules.pooling.empty()) return json_floats(result);
    std::vector<std::span<const float>> rows;
    for (std::size_t at = 0; at < result.size(); at += width) rows.emplace_back(&result[at], width);
    return json_array(rows, json_floats);
  }

  std::string pooling_;
  bool normalize_ = false;
};

class RerankCommand final : public LinesCommand {
 public:
  void declare(Options& options) override {
    LinesCommand::declare(options);
    options.text("--query", "TEXT", query_, "What each line is scored against").required = true;
  }

  int run() override {
    Results scores;
    run_lines(Pooling::rank, query_, [&](const ModuleList& /*modules*/, Results& results) {
      scores.insert(scores.end(), results.begin(), results.end());
    });
    for (const std::size_t index : best_first(scores))
      print("{{\"index\": {}, \"score\": {}}}\n", index, scores[index].front());
    return 0;
  }

 private:
  std::string query_;
};

}  // namespace

std::unique_ptr<Command> make_embed_command() { return std::make_unique<EmbedCommand>(); }
std::unique_ptr<Command> make_rerank_command() { return std::make_unique<RerankCommand>(); }

}  // namespace treadle::cli
