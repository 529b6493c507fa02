// llama-server's /completion.

#include <fmt/core.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "server/completions/answer.h"
#include "server/completions/handlers.h"
#include "server/completions/prompts.h"

namespace treadle::server {
namespace {

class LlamaAnswer final : public Answer {
 public:
  LlamaAnswer(const ServedModel& model, CompletionOptions options, Responder client, std::vector<std::string> prompts,
              bool return_tokens)
      : Answer(model, std::move(options), std::move(client)),
        prompts_(std::move(prompts)),
        return_tokens_(return_tokens) {}

 private:
  void stream(std::size_t choice, const BatchEvent& event) override {
    if (!event.tokens.empty() || !event.text.empty()) {
      send(fmt::format(R"({{{},"stop":false}})", members(choice, event.text, event.tokens)));
    }
    if (event.finish) send(fmt::format("{{{},{}}}", members(choice, "", {}), ending(choice, event)));
  }

  std::string whole(std::span<const BatchEvent> choices) override {
    const auto result = [&](const BatchEvent& event) {
      const std::size_t choice = &event - choices.data();
      return fmt::format("{{{},{}}}", members(choice, event.text, event.tokens), ending(choice, event));
    };
    return choices.size() == 1 ? result(choices.front()) : json_list(choices, result);
  }

  std::string members(std::size_t choice, std::string_view text, std::span<const TokenReport> tokens) const {
    const auto id = [](const TokenReport& report) { return std::to_string(report.token.id); };
    const bool has_scores = options().generation.score_reply && !tokens.empty();
    return fmt::format(R"("index":{},"content":{},"tokens":{},"tokens_predicted":{},"tokens_evaluated":{}{})", choice,
                       json_text(text), return_tokens_ || options().stream ? json_list(tokens, id) : "[]",
                       generated_tokens(choice), prompt_tokens(choice),
                       has_scores ? R"(,"completion_probabilities":)" + json_logprobs(tokens, true) : "");
  }

  std::string ending(std::size_t choice, const BatchEvent& event) const {
    const Finish& finish = *event.finish;
    const bool is_cut = finish.reason == FinishReason::length;
    return fmt::format(R"("stop":true,"stop_type":"{}","stopping_word":{},"truncated":{},"tokens_cached":{},)"
                       R"("model":{},"prompt":{},"generation_settings":{},"timings":{})",
                       is_cut ? "limit" : (finish.stop ? "word" : "eos"), json_text(finish.stop.value_or("")),
                       is_cut && finish.generated_tokens < options().generation.max_tokens, finish.cached_tokens,
                       json_text(model().name()), json_text(prompts_[choice / options().choices]), settings(),
                       timings(choice));
  }

  std::string settings() const {
    const GenerationRequest& generation = options().generation;
    const SamplingOptions& sampling = generation.sampling;
    return fmt::format(
        R"({{"n_ctx":{},"n_predict":{},"seed":{},"temperature":{},"top_k":{},"top_p":{},"min_p":{},)"
        R"("repeat_penalty":{},"frequency_penalty":{},"presence_penalty":{},"stop":{},)"
        R"("ignore_eos":{},"n_probs":{},"stream":{}}})",
        model().context, generation.max_tokens == GenerationRequest().max_tokens ? -1 : generation.max_tokens,
        static_cast<std::int64_t>(sampling.seed), sampling.temperature, sampling.top_k, sampling.top_p, sampling.min_p,
        sampling.repetition_penalty, sampling.frequency_penalty, sampling.presence_penalty,
        json_list(generation.stops, json_text), generation.ignore_eos, generation.logprobs, options().stream);
  }

  std::vector<std::string> prompts_;
  bool return_tokens_;
};

}  // namespace

void complete_as_llama(Service& service, const ServedModel& model, const JsonValue& body, const Responder& client) {
  CompletionOptions options(body, model, Dialect::llama);
  Prompts prompts(body, model, options.choices);
  const bool return_tokens = body.get_or("return_tokens", false);
  Answer::start(
      std::make_shared<LlamaAnswer>(model, std::move(options), client, std::move(prompts.texts), return_tokens),
      service, std::move(prompts.tokens));
}

}  // namespace treadle::server
