#include "engine/perplexity.h"

#include <cmath>

#include "base/fail.h"
#include "base/files.h"
#include "base/progress_bar.h"
#include "cli/command.h"
#include "cli/model_options.h"
#include "cli/output.h"
#include "engine/model_text.h"

namespace treadle::cli {
namespace {

constexpr std::int64_t kDefaultWindow = 512;
/// A shorter one has no prediction in its second half.
constexpr std::int64_t kShortestWindow = 3;

/// The start token, if the tokenizer puts one before a text.
std::optional<TokenId> start_token_of(const Tokenizer& tokenizer) {
  const std::vector<TokenId> added = tokenizer.encode(std::string_view());
  return !added.empty() && added.front() == tokenizer.named("bos_token") ? std::optional(added.front()) : std::nullopt;
}

double perplexity_of(const Mean& surprise) {
  const double perplexity = std::exp(surprise.value());
  if (!std::isfinite(perplexity * surprise.standard_error())) {
    fail<ValueError>("the perplexity is too large to write: exp({}). The weights may be damaged", surprise.value());
  }
  return perplexity;
}

void print_text(const PerplexityScore& score, std::int64_t windows) {
  const double perplexity = perplexity_of(score.surprise);
  print("perplexity: {:.4f} +/- {:.4f}, over {} tokens in {} windows\n", perplexity,
        perplexity * score.surprise.standard_error(), score.surprise.count(), windows);
  if (score.kl_divergence.count() == 0) return;
  print("the other model's: {:.4f}\n", perplexity_of(score.other_surprise));
  print("KL divergence: {:.6g} +/- {:.2g}\n", score.kl_divergence.value(), score.kl_divergence.standard_error());
  print("same likeliest token: {:.2f}%\n", 100 * score.same_best.value());
}

void print_json(const PerplexityScore& score, std::int64_t windows) {
  const double perplexity = perplexity_of(score.surprise);
  std::string fields =
      fmt::format(R"("perplexity": {}, "perplexity_error": {}, "tokens": {}, "windows": {})", perplexity,
                  perplexity * score.surprise.standard_error(), score.surprise.count(), windows);
  if (score.kl_divergence.count() > 0) {
    fields +=
        fmt::format(R"(, "against_perplexity": {}, "kl_divergence": {}, "kl_divergence_error": {}, "same_top": {})",
                    perplexity_of(score.other_surprise), score.kl_divergence.value(),
                    score.kl_divergence.standard_error(), score.same_best.value());
  }
  print("{{{}}}\n", fields);
}

class PerplexityCommand final : public Command {
 public:
  void declare(Options& options) override {
    model_.declare(options);
    options.text("-f,--file", "FILE", file_, "The text, or - for standard input").required = true;
    options.number("--windows", windows_, {1},
                   "Score no more windows than this. --context is their length, by default 512");
    options.text("--against", "MODEL", against_, "Also give the KL divergence from this model");
    options.parsed("--against-quantize", "TYPE", against_weight_type_, parse_weight_type,
                   "--quantize for the other model, which by default is MODEL. f32 evaluates it in floats");
    options.parsed("--against-kv-type", "TYPE", against_kv_type_, parse_kv_type,
                   "--kv-type for the other model. Default: the same");
    options.flag("--json", json_, "Print one JSON object");
  }

  int run() override {
    const std::int64_t window = model_.engine.memory.context.value_or(kDefaultWindow);
    if (window < kShortestWindow) fail<UsageError>("--context: a window needs at least {} tokens", kShortestWindow);
    model_.engine.memory.context = window;

    const Checkpoint checkpoint = model_.open();
    const Tokenizer tokenizer = ModelText(checkpoint).tokenizer();
    const std::string text = read_text();
    std::vector<TokenId> tokens = tokenizer.encode(text, {.parse_special = false});
    if (std::ssize(tokens) < window) {
      fail<ValueError>("{} has {} tokens, too few for a window of {}. Give more text, or a smaller --context",
                       display_name(file_), tokens.size(), window);
    }

    const std::unique_ptr<Engine> other = load_other(checkpoint, text, tokens);
    Engine engine(checkpoint, model_.devices(), model_.engine);
    const std::int64_t windows = std::min(windows_, std::ssize(tokens) / window);
    tokens.resize(windows * window);
    ProgressBar bar;
    const PerplexityScore score = score_text(engine, other.get(), tokens, start_token_of(tokenizer), bar.callback());
    json_ ? print_json(score, windows) : print_text(score, windows);
    return 0;
  }

 private:
  std::string read_text() const {
    std::string text = read_text_file(file_, LineEnds::normalize);
    if (text.ends_with('\n')) text.pop_back();
    return text;
  }

  /// Null if no comparison was asked for.
  std::unique_ptr<Engine> load_other(const Checkpoint& checkpoint, const std::string& text,
                                     const std::vector<TokenId>& tokens) const {
    if (!against_ && !against_weight_type_ && !against_kv_type_) return nullptr;
    const Checkpoint other = against_ ? open_checkpoint(*against_) : checkpoint;
    if (other.config().vocabulary != checkpoint.config().vocabulary) {
      fail<ValueError>("the two models cannot be compared: their vocabularies have {} and {} tokens",
                       checkpoint.config().vocabulary, other.config().vocabulary);
    }
    const std::optional<Tokenizer> tokenizer = against_ ? ModelText(other).find_tokenizer() : std::nullopt;
    if (tokenizer && tokenizer->encode(text, {.parse_special = false}) != tokens) {
      fail<ValueError>("the two models cannot be compared: their tokenizers read the text differently");
    }
    EngineOptions options = model_.engine;
    options.memory.weight_type = against_weight_type_;
    options.memory.kv_type = against_kv_type_.value_or(options.memory.kv_type);
    return std::make_unique<Engine>(other, model_.devices(), options);
  }

  ModelOptions model_;
  std::string file_;
  std::int64_t windows_ = std::numeric_limits<std::int64_t>::max();
  std::optional<std::string> against_;
  std::optional<DType> against_weight_type_;
  std::optional<DType> against_kv_type_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_perplexity_command() { return std::make_unique<PerplexityCommand>(); }

}  // namespace treadle::cli
