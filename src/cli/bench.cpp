// The work is llama-bench's: random tokens and no sampling, with one untimed run first.

#include <algorithm>
#include <chrono>
#include <random>

#include "base/fail.h"
#include "cli/command.h"
#include "cli/model_options.h"
#include "cli/output.h"

namespace treadle::cli {
namespace {

constexpr std::int64_t kMostTokens = 1 << 24;

template <class Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

/// Times runs that start after `depth` tokens, of which each sequence has its own. An encoder-decoder's prompt is its
/// source, and its depth is its decoder's.
class Bench {
 public:
  Bench(Engine& engine, std::int64_t depth, std::int64_t sequences, std::int64_t source_tokens)
      : engine_(engine), depth_(depth), source_tokens_(source_tokens), prefixes_(sequences) {
    // Full pages are computed only once. A prefix would keep any other kind of state from the runs.
    const ByPool<std::int64_t>& pages = engine.limits().pages;
    if (pages[kWindowPool] + pages[kSourcePool] + pages[kSlotPool] > 0) return;
    for (SequenceHandle& prefix : prefixes_) {
      extend(prefix, depth - depth % kPageTokens, kNoLogits);
      catch_up(prefix);
    }
  }

  /// Tokens per second over one prompt, of which only the last logits are wanted.
  double prompt(std::int64_t tokens) {
    SequenceHandle sequence;
    if (has_source()) {
      sequence = engine_.scheduler().add(random_tokens(tokens), kLastToken);
    } else {
      sequence = resume(0, depth_ + tokens - 1);
      extend(sequence, tokens, tokens - 1);
    }
    return static_cast<double>(tokens) / seconds_of([&] { catch_up(sequence); });
  }

  /// Tokens per second, summed over sequences that each grow by one token a step.
  double decode(std::int64_t steps, std::int64_t count) {
    std::vector<SequenceHandle> sequences(count);
    for (std::int64_t i = 0; i < count; ++i) sequences[i] = resume(i, has_source() ? depth_ + 1 : depth_);
    return static_cast<double>(steps * count) / seconds_of([&] {
             for (std::int64_t step = 0; step < steps; ++step) {
               for (SequenceHandle& sequence : sequences) extend(sequence, 1, 0);
               catch_up(sequences.back());
             }
           });
  }

 private:
  // A sequence cannot be empty, so null stands for one that has no token yet.

  bool has_source() const { return engine_.limits().start_token.has_value(); }

  TokenId random_token() { return static_cast<TokenId>(random_() % engine_.limits().vocabulary); }

  std::vector<TokenId> random_tokens(std::int64_t count) {
    std::vector<TokenId> tokens(count);
    for (TokenId& token : tokens) token = random_token();
    return tokens;
  }

  void catch_up(const SequenceHandle& sequence) {
    while (sequence && sequence->pending() > 0) engine_.step();
  }

  /// Adds random tokens. `first_wanted` counts only if they are the first.
  void extend(SequenceHandle& sequence, std::int64_t count, std::int64_t first_wanted) {
    for (std::int64_t i = 0; i < count; ++i) {
      const TokenId token = random_token();
      if (sequence) {
        engine_.scheduler().append(*sequence, token);
      } else {
        sequence = engine_.scheduler().add({&token, 1}, first_wanted);
      }
    }
  }

  /// A sequence of `depth_` computed tokens, after its source and its start token if it has those.
  SequenceHandle resume(std::int64_t index, std::int64_t first_wanted) {
    const SequenceHandle& prefix = prefixes_[index];
    SequenceHandle sequence = prefix ? engine_.scheduler().fork(*prefix, first_wanted) : nullptr;
    if (has_source()) sequence = engine_.scheduler().add(random_tokens(source_tokens_), first_wanted);
    extend(sequence, prefix ? depth_ % kPageTokens : depth_, first_wanted);
    catch_up(sequence);
    return sequence;
  }

  Engine& engine_;
  std::int64_t depth_;
  std::int64_t source_tokens_;
  std::minstd_rand random_;
  std::vector<SequenceHandle> prefixes_;
};

class BenchCommand final : public Command {
 public:
  void declare(Options& options) override {
    model_.declare(options);
    options.number("-p,--prompt-tokens", prompt_, {0, kMostTokens},
                   "The prompt's length; 0 leaves it out. Default: 512");
    options.number("-n,--decode-tokens", decode_, {0, kMostTokens},
                   "The tokens to decode; 0 leaves that out. Default: 128");
    options.number("-d,--depth", depth_, {0, kMostTokens}, "Tokens that come before both, untimed. Default: 0");
    options.number("--batch", batch_, {1, 4096}, "The sequences that decode together. Default: 1");
    options.number("-r,--runs", runs_, {1}, "The runs to take the median of. Default: 5");
    options.number("--warm-up", warm_up_, {1, kMostTokens},
                   "The most tokens in the untimed first prompt. Default: all");
    options.flag("--json", json_, "Print one JSON object");
  }

  int run() override {
    if (prompt_ == 0 && decode_ == 0) fail<UsageError>("-p 0 and -n 0 leave nothing to measure");
    if (batch_ > 1 && decode_ == 0) fail<UsageError>("--batch is only for decoding, which -n 0 leaves out");
    Engine engine = load();
    Bench bench(engine, depth_, batch_, std::max<std::int64_t>(prompt_, 1));

    std::string results;
    const auto measure = [&](std::string_view part, const auto& work) {
      std::vector<double> rates;
      for (int run = 0; run < runs_; ++run) rates.push_back(work());
      if (json_) {
        results += fmt::format(R"({}"{}_tokens_per_second": {})", results.empty() ? "" : ", ", part, median(rates));
      } else {
        const auto [slowest, fastest] = std::minmax_element(rates.begin(), rates.end());
        print("{}: {:.1f} tokens/s (from {:.1f} to {:.1f})\n", part, median(rates), *slowest, *fastest);
      }
    };
    if (prompt_ > 0) {
      bench.prompt(std::min(prompt_, warm_up_));
      measure("prompt", [&] { return bench.prompt(prompt_); });
    }
    if (decode_ > 0) {
      bench.decode(1, batch_);
      measure("decode", [&] { return bench.decode(decode_, batch_); });
    }
    if (json_) print("{{{}}}\n", results);
    return 0;
  }

 private:
  Engine load() const {
    const Checkpoint checkpoint = model_.open();
    const std::int64_t longest = checkpoint.config().decoder_start_token ? std::max(prompt_, 1 + depth_ + decode_)
                                                                         : depth_ + std::max(prompt_, decode_);
    EngineOptions options = model_.engine;
    if (options.memory.context.value_or(longest) < longest) {
      fail<LimitError>("the runs need {} tokens, but the context holds {}", longest, *options.memory.context);
    }
    options.memory.context = options.memory.context.value_or(longest);
    options.memory.sequences = batch_;
    return {checkpoint, model_.devices(), options};
  }

  ModelOptions model_;
  std::int64_t prompt_ = 512;
  std::int64_t decode_ = 128;
  std::int64_t depth_ = 0;
  std::int64_t batch_ = 1;
  std::int64_t warm_up_ = kMostTokens;
  int runs_ = 5;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_bench_command() { return std::make_unique<BenchCommand>(); }

}  // namespace treadle::cli
