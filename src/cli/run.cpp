#include <algorithm>
#include <chrono>
#include <random>

#include "base/fail.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/model_options.h"
#include "cli/model_text.h"
#include "cli/output.h"
#include "cli/text_options.h"
#include "engine/generation.h"
#include "engine/generation_defaults.h"

namespace treadle::cli {
namespace {

using Clock = std::chrono::steady_clock;

/// Ids between commas. Spaces and brackets are allowed, so that what `tokenize` prints can be given as it is.
std::vector<TokenId> parse_tokens(const std::string& list) {
  std::string_view rest = list;
  const auto trim = [](std::string_view text, std::string_view edges) {
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(edges)));
    return text.substr(0, text.find_last_not_of(edges) + 1);
  };
  rest = trim(rest, "[] \t\r\n");
  std::vector<TokenId> tokens;
  while (true) {
    const std::size_t comma = rest.find(',');
    tokens.push_back(parse_number<int>(trim(rest.substr(0, comma), " \t\r\n")));
    if (comma == std::string_view::npos) return tokens;
    rest.remove_prefix(comma + 1);
  }
}

/// The sampling options that were given, which override the model's own.
struct SamplingChoices {
  std::optional<float> temperature, top_p, min_p, repetition_penalty, frequency_penalty, presence_penalty;
  std::optional<std::int64_t> top_k;
  std::optional<std::uint64_t> seed;

  void declare(Options& options) {
    options.number("--temperature", temperature, {0}, "0 takes the likeliest token");
    options.number("--top-k", top_k, {0}, "Sample from this many of the likeliest tokens; 0 is all");
    options.number("--top-p", top_p, {0, 1}, "Sample from the fewest tokens that have this probability");
    options.number("--min-p", min_p, {0, 1}, "Sample from tokens with this share of the likeliest one's probability");
    options.number("--repetition-penalty,--repeat-penalty", repetition_penalty, {1 / kMaxPenalty, kMaxPenalty},
                   "Scales down the logits of tokens in the prompt or the reply; 1 is none");
    options.number("--frequency-penalty", frequency_penalty, {-kMaxPenalty, kMaxPenalty},
                   "Taken off a logit for each time that its token is in the reply");
    options.number("--presence-penalty", presence_penalty, {-kMaxPenalty, kMaxPenalty},
                   "Taken off a logit if its token is in the reply");
    options.number("--seed", seed, {}, "Default: a random one, which --json reports");
  }

  SamplingOptions over(const GenerationDefaults& defaults) const {
    const SamplingOptions& own = defaults.sampling;
    // Any of these would mean nothing if the likeliest token were always taken.
    const bool samples = defaults.samples || top_k || top_p || min_p || seed;
    return {.repetition_penalty = repetition_penalty.value_or(own.repetition_penalty),
            .frequency_penalty = frequency_penalty.value_or(own.frequency_penalty),
            .presence_penalty = presence_penalty.value_or(own.presence_penalty),
            .temperature = temperature.value_or(samples ? own.temperature : 0),
            .top_k = top_k.value_or(own.top_k),
            .top_p = top_p.value_or(own.top_p),
            .min_p = min_p.value_or(own.min_p),
            .seed = seed ? *seed : std::random_device()()};
  }
};

void print_json(const GenerationRequest& request, const Generation& generation, const std::string& text) {
  const std::string logprobs = json_array(generation.logprobs(), [](const std::vector<ScoredToken>& step) {
    return json_array(step, [](const ScoredToken& token) {
      // Widened, so that it has the same value whether it is read back as a float or as a double.
      return fmt::format(R"({{"id": {}, "logprob": {}}})", token.id, static_cast<double>(token.score));
    });
  });
  print(R"({{"text": {}, "prompt_tokens": {}, "tokens": {}, "finish_reason": "{}", "seed": {}, "logprobs": {}}})"
        "\n",
        json_string(text), json_array(request.prompt), json_array(generation.tokens()),
        generation.finish_reason() == FinishReason::stop ? "stop" : "length", request.sampling.seed, logprobs);
}

void log_speed(const GenerationRequest& request, const Generation& generation, Clock::duration prompt_time,
               Clock::duration decode_time) {
  const auto rate = [](std::size_t tokens, Clock::duration time) {
    return static_cast<double>(tokens) / std::chrono::duration<double>(time).count();
  };
  const std::size_t count = generation.tokens().size();
  if (count < 2) return;
  log(LogLevel::info, "read {} tokens at {:.1f} a second, wrote {} at {:.1f} a second", request.prompt.size(),
      rate(request.prompt.size(), prompt_time), count, rate(count - 1, decode_time));
}

class RunCommand final : public Command {
 public:
  void declare(Options& options) override {
    model_.declare(options);
    input_.declare(options);
    options.parsed("--tokens", "1,2,3", tokens_, parse_tokens, "The prompt as token ids, taken as they are");
    options.text("--system", "TEXT", system_, "A system message for the chat template");
    options.flag("--raw", raw_, "Skip the chat template");
    options.flag("--parse-special", parse_special_, "Read special tokens from messages, as transformers does");
    options.number("-n,--max-tokens", request_.max_tokens, {0},
                   "The most tokens to write. Default: until the context is full");
    sampling_.declare(options);
    const auto add_stop = [this](const std::string& stop) { request_.stops.push_back(stop); };
    options.value("--stop", "TEXT", "End the reply before this text. May be repeated", add_stop).repeatable = true;
    options.flag("--ignore-eos", ignore_eos_, "Go on past the model's end tokens");
    options.number("--logprobs", request_.logprobs, {0},
                   "With --json, list this many of the likeliest tokens at each step");
    options.flag("--json", json_, "Print one JSON object at the end");
  }

  int run() override {
    check_usage();
    const Devices devices = model_.devices();
    std::optional<Tokenizer> tokenizer;
    const std::unique_ptr<Engine> engine = prepare(devices, tokenizer);
    generate(*engine, tokenizer);
    return 0;
  }

 private:
  void check_usage() const {
    if (input_.count() + (tokens_ ? 1 : 0) != 1) fail<UsageError>("run needs one of -p, -f and --tokens");
    if (system_ && (raw_ || tokens_))
      fail<UsageError>("--system needs the chat template, which --raw and --tokens skip");
    if (request_.logprobs > 0 && !json_) fail<UsageError>("--logprobs needs --json");
    if (std::ranges::any_of(request_.stops, &std::string::empty)) fail<UsageError>("--stop needs some text");
  }

  /// Completes the request, and loads the weights only once that is known to be good. The files are closed on return.
  std::unique_ptr<Engine> prepare(const Devices& devices, std::optional<Tokenizer>& tokenizer) {
    const std::string text = input_.read(LineEnds::normalize);
    const Checkpoint checkpoint = model_.open();
    const ModelText model_text(checkpoint);
    tokenizer = tokens_ ? model_text.tokenizer_if_usable() : model_text.tokenizer();
    request_.prompt = tokens_ ? *tokens_ : encode(model_text, *tokenizer, text);
    check_prompt(request_.prompt, checkpoint.config().vocabulary,
                 plan_memory(checkpoint, model_.engine.memory).context);

    const GenerationDefaults defaults = read_generation_defaults(checkpoint, tokenizer);
    request_.sampling = sampling_.over(defaults);
    check_sampling(request_.sampling);
    if (!ignore_eos_) request_.end_tokens = defaults.end_tokens;
    return std::make_unique<Engine>(checkpoint, devices, model_.engine);
  }

  std::vector<TokenId> encode(const ModelText& model_text, const Tokenizer& tokenizer, const std::string& text) const {
    if (raw_) return tokenizer.encode(text);
    const std::optional<ChatTemplate> chat = model_text.find_template();
    if (!chat && system_) fail<ValueError>("--system needs a chat template, and {} has none", model_.model);
    if (!chat) return tokenizer.encode(text);

    std::vector<ChatMessage> messages;
    if (system_) messages.push_back({"system", *system_});
    messages.push_back({"user", text});
    MarkedText prompt = chat->render_messages(messages, chat_defaults(tokenizer));
    if (parse_special_) prompt.user_ranges.clear();
    // A template writes the start token itself, if its model takes one.
    return tokenizer.encode(prompt, {.add_special = false});
  }

  void generate(Engine& engine, const std::optional<Tokenizer>& tokenizer) const {
    Generation generation(engine.scheduler(), request_, tokenizer);
    std::string text;
    const Clock::time_point start = Clock::now();
    Clock::time_point first_token = start;
    while (!generation.finish_reason()) {
      if (engine.step().empty()) continue;
      const std::string piece = generation.accept(engine.logits(0));
      const bool is_first = generation.tokens().size() == 1;
      if (is_first) first_token = Clock::now();
      if (json_) {
        text += piece;
      } else if (tokenizer) {
        write_output(piece);
      } else {
        print("{}{}", is_first ? "" : ",", generation.tokens().back());
      }
    }
    const Clock::time_point end = Clock::now();

    json_ ? print_json(request_, generation, text) : write_output("\n");
    if (generation.finish_reason() == FinishReason::length && std::ssize(generation.tokens()) < request_.max_tokens) {
      log(LogLevel::warning, "the reply was cut off, since the context of {} tokens is full", engine.limits().context);
    }
    if (!json_) log_speed(request_, generation, first_token - start, end - first_token);
  }

  ModelOptions model_;
  TextOptions input_;
  std::optional<std::vector<TokenId>> tokens_;
  std::optional<std::string> system_;
  SamplingChoices sampling_;
  GenerationRequest request_;
  bool raw_ = false;
  bool parse_special_ = false;
  bool ignore_eos_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_run_command() { return std::make_unique<RunCommand>(); }

}  // namespace treadle::cli
