#include "engine/memory_plan.h"

#include <limits>

#include "base/fail.h"
#include "base/log.h"
#include "base/sizes.h"
#include "formats/format.h"
#include "models/family.h"
#include "models/weights.h"
#include "ops/paged_attention.h"

namespace treadle {
namespace {

/// Left free for activations, logits and the program itself.
constexpr std::int64_t kWorkingBytes = 64'000'000;

/// A default context is not cut down further than this, since it would then be of little use.
constexpr std::int64_t kShortestDefaultContext = 256;

}  // namespace

void check_kv_type(DType kv_type) {
  if (!is_float(kv_type) && kv_type != DType::q8_0) {
    fail<UnsupportedError>("the KV cache cannot be {}, only f16, f32, bf16 or q8_0", name(kv_type));
  }
}

std::int64_t cache_bytes_per_token(const ModelConfig& config, DType kv_type) {
  check_kv_type(kv_type);
  if (config.head_dim % block_size(kv_type) != 0) {
    fail<UnsupportedError>("a {} KV cache needs heads that are a multiple of {} wide, and this model's are {}. Use f16",
                           name(kv_type), block_size(kv_type), config.head_dim);
  }
  return 2 * config.layers * config.kv_heads * stored_bytes(kv_type, config.head_dim);
}

MemoryPlan plan_memory(const Checkpoint& checkpoint, const MemoryOptions& options) {
  const ModelConfig& config = checkpoint.config();
  const std::int64_t context = options.context.value_or(config.context);
  if (context < 1 || options.sequences < 1)
    fail<ValueError>("the context and the number of sequences must be positive");
  if (context > config.context && config.family->positions == Positions::learned) {
    fail<LimitError>("a context of {} tokens is too long: this model has positions for {}", context, config.context);
  }

  constexpr std::int64_t most_tokens = std::numeric_limits<std::int32_t>::max() - kPageTokens;
  const std::int64_t page_bytes = kPageTokens * cache_bytes_per_token(config, options.kv_type);
  const auto pages =
      context > most_tokens ? std::nullopt : checked_multiply(ceil_divide(context, kPageTokens), options.sequences);
  const auto cache_bytes = pages ? checked_multiply(*pages, page_bytes) : std::nullopt;
  if (!cache_bytes || *pages > most_tokens) {
    fail<LimitError>("a KV cache for {} x {} tokens is beyond any machine's memory", options.sequences, context);
  }
  return {context, *pages, loaded_bytes(checkpoint, options.weight_type), *cache_bytes};
}

MemoryPlan fit_memory(const Checkpoint& checkpoint, const MemoryOptions& options, std::int64_t free_bytes) {
  const MemoryPlan wanted = plan_memory(checkpoint, options);
  const std::int64_t room = free_bytes - kWorkingBytes - wanted.weight_bytes;
  if (room < 0) {
    fail<MemoryError>(
        "the weights need {} and the work {} more, but {} is free. Use a smaller model or a quantised one",
        format_bytes(wanted.weight_bytes), format_bytes(kWorkingBytes), format_bytes(free_bytes));
  }
  if (wanted.cache_bytes <= room) {
    if (wanted.context > checkpoint.config().context) {
      log(LogLevel::warning, "the context of {} tokens is longer than the {} that the model was made for",
          wanted.context, checkpoint.config().context);
    }
    return wanted;
  }

  const std::int64_t page_bytes = wanted.cache_bytes / wanted.pages;
  const std::int64_t longest = room / page_bytes / options.sequences * kPageTokens;
  if (options.context || longest < kShortestDefaultContext) {
    fail<MemoryError>(
        "a KV cache for {} tokens needs {} beside {} of weights, but {} is free. A context of {} would fit",
        wanted.context * options.sequences, format_bytes(wanted.cache_bytes), format_bytes(wanted.weight_bytes),
        format_bytes(free_bytes), longest);
  }
  log(LogLevel::info, "the context is {} tokens, since a KV cache for the model's own {} would need {}", longest,
      wanted.context, format_bytes(wanted.cache_bytes));
  MemoryOptions shorter = options;
  shorter.context = longest;
  return plan_memory(checkpoint, shorter);
}

}  // namespace treadle
