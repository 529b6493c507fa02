#include "engine/memory_plan.h"

#include <algorithm>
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

/// A default context is not cut down further than this, since it would then be of little use.
constexpr std::int64_t kShortestDefaultContext = 256;

/// The context that fits one device, which is the wanted one or less.
std::int64_t context_within(const Checkpoint& checkpoint, const MemoryOptions& options, const MemoryPlan& wanted,
                            const MemoryBudget& budget) {
  const std::int64_t all_layers = checkpoint.config().layers;
  const auto [first, stop] = budget.layers;
  const std::string where = stop - first == all_layers
                                ? budget.device
                                : fmt::format("{}, with {} of the {} layers", budget.device, stop - first, all_layers);
  const std::int64_t weight_bytes = loaded_bytes(checkpoint, options.weight_type, budget.layers);
  const std::int64_t cache_bytes = wanted.cache_bytes / all_layers * (stop - first);
  const std::int64_t room = budget.free_bytes - budget.working_bytes - weight_bytes;
  if (room < 0) {
    fail<MemoryError>(
        "{}: the weights need {} and the work {} more, but {} is free. Use a smaller model or a quantised one", where,
        format_bytes(weight_bytes), format_bytes(budget.working_bytes), format_bytes(budget.free_bytes));
  }
  if (cache_bytes <= room) return wanted.context;

  const std::int64_t longest = room / (cache_bytes / wanted.pages) / options.sequences * kPageTokens;
  if (options.context || longest < kShortestDefaultContext) {
    fail<MemoryError>(
        "{}: a KV cache for {} tokens needs {} beside {} of weights, but {} is free. A context of {} would fit", where,
        wanted.context * options.sequences, format_bytes(cache_bytes), format_bytes(weight_bytes),
        format_bytes(budget.free_bytes), longest);
  }
  return longest;
}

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

MemoryPlan fit_memory(const Checkpoint& checkpoint, const MemoryOptions& options,
                      std::span<const MemoryBudget> budgets) {
  const MemoryPlan wanted = plan_memory(checkpoint, options);
  std::int64_t longest = wanted.context;
  for (const MemoryBudget& budget : budgets) {
    longest = std::min(longest, context_within(checkpoint, options, wanted, budget));
  }
  if (longest == wanted.context) {
    if (wanted.context > checkpoint.config().context) {
      log(LogLevel::warning, "the context of {} tokens is longer than the {} that the model was made for",
          wanted.context, checkpoint.config().context);
    }
    return wanted;
  }

  log(LogLevel::info, "the context is {} tokens, since a KV cache for the model's own {} would need {}", longest,
      wanted.context, format_bytes(wanted.cache_bytes));
  MemoryOptions shorter = options;
  shorter.context = longest;
  return plan_memory(checkpoint, shorter);
}

}  // namespace treadle
