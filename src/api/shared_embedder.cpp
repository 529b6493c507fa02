#include "api/shared_embedder.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "api/watch.h"
#include "base/fail.h"
#include "base/heartbeat.h"
#include "base/log.h"

namespace treadle::api {
namespace {

/// How much is tokenized between two reports: a few milliseconds' worth.
constexpr std::size_t kBytesPerReport = 1U << 16U;

/// Runs `action`, and puts the index of the text into its error.
template <class Action>
void for_text(std::size_t index, const Action& action) {
  try {
    action();
  } catch (const LimitError& error) {
    fail<LimitError>("at index {}, {}. Set `truncate` to cut it", index, error.what());
  } catch (const FormatError& error) {
    fail<FormatError>("at index {}, {}", index, error.what());
  }
}

}  // namespace

SharedEmbedder::SharedEmbedder(const Checkpoint& checkpoint, const Devices& devices, const EngineOptions& options,
                               std::optional<Pooling> pooling, const Tokenizer& tokenizer)
    : embedder_(checkpoint, devices, options, pooling), plain_text_(tokenizer, embedder_.modules()) {}

EmbeddingText SharedEmbedder::text_for(const engine::EmbedOptions& options) const {
  EmbeddingTextOptions own{.prompt = options.prompt, .truncate = options.truncate};
  if (!options.prompt_name.empty()) {
    if (options.prompt) fail<ValueError>("give prompt or prompt_name, not both");
    own.prompt = named_prompt(modules(), options.prompt_name);
  }
  return {plain_text_.tokenizer(), modules(), own};
}

std::vector<std::vector<float>> SharedEmbedder::run(std::optional<std::string_view> query,
                                                    std::span<const std::string> texts,
                                                    const engine::EmbedOptions& options,
                                                    const engine::Control& control) {
  Watch watch(control);
  std::vector<std::vector<float>> results;
  const auto report = [&] { watch.report({engine::Stage::texts, std::ssize(results), std::ssize(texts)}); };

  const EmbeddingText reader = text_for(options);
  std::vector<EmbeddingInput> inputs;
  std::size_t unreported = 0;
  for (const std::string& text : texts) {
    unreported += text.size() + query.value_or("").size() + 1;
    if (unreported > kBytesPerReport) {
      unreported = 0;
      report();
    }
    for_text(inputs.size(),
             [&] { embedder_.check(inputs.emplace_back(query ? reader.pair(*query, text) : reader.text(text))); });
  }
  if (const auto cut = std::ranges::count_if(inputs, [](const EmbeddingInput& input) { return input.truncated > 0; })) {
    log(LogLevel::warning, "{} of {} texts were cut to {} tokens", cut, inputs.size(), modules().max_tokens);
  }

  for (report(); results.size() < inputs.size(); report()) {
    std::vector<std::vector<float>> more = try_step(std::span(inputs).subspan(results.size()));
    std::ranges::move(more, std::back_inserter(results));
  }
  return results;
}

std::vector<std::vector<float>> SharedEmbedder::try_step(std::span<const EmbeddingInput> inputs) {
  // A place in the queue, which is given up before any callback runs.
  struct Turn {
    SharedEmbedder& owner;
    ~Turn() {
      const std::scoped_lock lock(owner.mutex_);
      std::erase(owner.turns_, this);
      owner.turn_ended_.notify_all();
    }
  } const turn{*this};

  std::unique_lock lock(mutex_);
  turns_.push_back(&turn);
  if (!turn_ended_.wait_for(lock, kHeartbeatInterval, [&] { return turns_.front() == &turn; })) return {};
  lock.unlock();
  return embedder_.step(inputs);
}

}  // namespace treadle::api
