#include "engine/embedder.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "core/device.h"
#include "core/tensor_data.h"
#include "engine/pooling.h"
#include "models/bert.h"
#include "models/weights.h"

namespace treadle {
namespace {

/// In one step. Each has a state of its own in a recurrent layer.
constexpr std::size_t kMostTexts = 256;

/// The lists of a step have room for the longest text, and some recurrent models give no real limit.
constexpr std::int64_t kLongestDefaultText = 1 << 17;

ModuleList modules_for(const Checkpoint& checkpoint, const Devices& devices, const EngineOptions& options,
                       std::optional<Pooling> pooling) {
  const ModelConfig& config = checkpoint.config();
  if (config.family->structure == Structure::encoder_decoder) {
    fail<UnsupportedError>("a {} model is an encoder-decoder, and only encoders and decoders embed",
                           config.family->name);
  }
  ModuleList modules = read_module_list(checkpoint, pooling, *devices.host);
  modules.max_tokens = options.memory.context.value_or(std::min(modules.max_tokens, kLongestDefaultText));
  if (modules.max_tokens < 1 || modules.max_tokens > config.context) {
    fail<LimitError>("this model takes texts of 1 to {} tokens, so their limit cannot be {}", config.context,
                     modules.max_tokens);
  }
  return modules;
}

LayerDevices devices_for(const Checkpoint& checkpoint, const Devices& devices, const EngineOptions& options) {
  // There is no cache, so only the weights must fit.
  const MemoryOptions memory{.weight_type = options.memory.weight_type, .context = 1};
  const std::vector<MemoryBudget> budgets = split_layers(checkpoint, devices, memory, options.chunk);
  fit_memory(checkpoint, memory, budgets, options.chunk);
  return place_layers(budgets, devices);
}

/// A model with one row of segments is never given a second, whatever its tokenizer says.
bool tells_segments_apart(const ModelConfig& config) {
  const BertSettings* own = bert_settings(config);
  return own != nullptr && own->segments > 1;
}

}  // namespace

Embedder::Embedder(const Checkpoint& checkpoint, const Devices& devices, const EngineOptions& options,
                   std::optional<Pooling> pooling)
    : config_(checkpoint.config()),
      options_(options),
      modules_(modules_for(checkpoint, devices, options, pooling)),
      devices_(devices_for(checkpoint, devices, options)),
      most_tokens_(std::max(modules_.max_tokens, std::min(options.chunk, kLongestStep))),
      model_(load_model(checkpoint, devices_, options.memory.weight_type, modules_.max_tokens)),
      inputs_(most_tokens_, devices_.layers) {}

void Embedder::check(const EmbeddingInput& input) const {
  if (std::ssize(input.tokens) > modules_.max_tokens) {
    fail<LimitError>("the text has {} tokens, but the model takes {}", input.tokens.size(), modules_.max_tokens);
  }
  if (!input.tokens.empty()) check_prompt(input.tokens, config_.vocabulary, modules_.max_tokens);
  const BertSettings* own = bert_settings(config_);
  if (own != nullptr && own->padding_token && std::ranges::count(input.tokens, *own->padding_token) > 0) {
    fail<UnsupportedError>("the text spells the padding token, to which a {} model gives no position",
                           config_.family->name);
  }
  if (!tells_segments_apart(config_)) return;
  for (const std::int32_t segment : input.segments) {
    if (segment < 0 || segment >= own->segments) {
      fail<IndexError>("the text has a segment {}, but the model has {} segments", segment, own->segments);
    }
  }
}

std::size_t Embedder::step_size(std::span<const EmbeddingInput> inputs) const {
  std::int64_t room = std::min(options_.chunk, most_tokens_);
  std::size_t count = 0;
  for (; count < std::min(inputs.size(), kMostTexts); ++count) {
    room -= std::ssize(inputs[count].tokens);
    if (room < 0 && count > 0) break;
  }
  return count;
}

std::vector<std::vector<float>> Embedder::step(std::span<const EmbeddingInput> inputs) {
  inputs = inputs.first(step_size(inputs));
  std::vector<PackedText> texts;
  for (const EmbeddingInput& input : inputs) {
    check(input);
    if (input.tokens.empty()) continue;
    texts.push_back({input.tokens});
    if (tells_segments_apart(config_)) texts.back().segments = input.segments;
  }

  const std::vector<float> states = hidden_states(texts);
  std::span<const float> rest = states;
  std::vector<std::vector<float>> results;
  for (const EmbeddingInput& input : inputs) {
    const std::size_t size = input.tokens.size() * config_.width;
    results.push_back(finish(rest.first(size), input.first_pooled));
    rest = rest.subspan(size);
  }
  return results;
}

std::vector<float> Embedder::hidden_states(std::span<const PackedText> texts) {
  if (texts.empty()) return {};
  const PackedBucket exact = inputs_.stage(texts);
  const bool is_eager = options_.execution == Execution::eager;
  const Tensor result = is_eager ? contiguous(forward(exact)) : plan_for(exact).run({}).front();
  std::vector<float> states(exact.tokens * config_.width);
  result.device().download(result.data().address(), std::as_writable_bytes(std::span(states)));
  return states;
}

Tensor Embedder::forward(const PackedBucket& bucket) const {
  PackedBatch batch = inputs_.batch(bucket, config_.layer_states);
  return model_->hidden_states(batch);
}

Program& Embedder::plan_for(const PackedBucket& exact) {
  const PackedBucket bucket{round_to_bucket(exact.tokens, most_tokens_),
                            round_to_bucket(exact.sequences, most_tokens_)};
  if (const auto known = plans_.find(bucket); known != plans_.end()) return known->second;

  Program program([&](std::span<const Tensor>) { return std::vector{forward(bucket)}; }, {},
                  {.fuse = options_.execution == Execution::fused, .arena = arena_, .fallback = devices_.host});
  if (options_.on_plan) {
    options_.on_plan(fmt::format("the plan for {} tokens of {} texts", bucket.tokens, bucket.sequences), program);
  }
  return plans_.emplace(bucket, std::move(program)).first->second;
}

std::vector<float> Embedder::finish(std::span<const float> states, std::int64_t first_pooled) const {
  std::vector<float> result;
  if (modules_.pooling.empty()) result.assign(states.begin(), states.end());
  for (const Pooling pooling : modules_.pooling) append_pooled(pooling, states, config_.width, first_pooled, result);
  if (!modules_.modules.empty()) {
    Tensor x = from_values(result, {1, std::ssize(result)}, *devices_.host);
    for (const auto& module : modules_.modules) x = module(x);
    result = to_floats(x);
  }
  if (!std::ranges::all_of(result, [](float value) { return std::isfinite(value); })) {
    fail<ValueError>("an embedding is not finite. The weights may be damaged");
  }
  return result;
}

}  // namespace treadle
