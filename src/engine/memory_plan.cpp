#include "engine/memory_plan.h"

#include <algorithm>
#include <limits>

#include "base/fail.h"
#include "base/log.h"
#include "base/sizes.h"
#include "models/family.h"
#include "models/weights.h"

namespace treadle {
namespace {

/// A default context is not cut down further than this, since it would then be of little use.
constexpr std::int64_t kShortestDefaultContext = 256;

/// Positions and page numbers are i32.
constexpr std::int64_t kMostTokens = std::numeric_limits<std::int32_t>::max() - kPageTokens;

[[noreturn]] void refuse_size(const MemoryOptions& options, std::int64_t context) {
  fail<LimitError>("a KV cache for {} x {} tokens is beyond any machine's memory", options.sequences, context);
}

/// The size of the shared cache, if one was named and some state grows with the tokens.
std::optional<std::int64_t> named_cache(const ModelConfig& config, const MemoryOptions& options) {
  const auto grows = [](const LayerState& layer) { return pool_of(layer).value_or(kSlotPool) != kSlotPool; };
  if (options.cache_tokens == kAutomaticCache || std::ranges::none_of(config.layer_states, grows)) return std::nullopt;
  return options.cache_tokens;
}

SchedulerLimits limits_for(const ModelConfig& config, const MemoryOptions& options, std::int64_t context,
                           std::int64_t chunk) {
  const std::optional<std::int64_t> named = named_cache(config, options);
  if (named > kMostTokens) fail<LimitError>("a KV cache of {} tokens is beyond any machine's memory", *named);
  if (named) context = std::min(context, round_up(*named, kPageTokens));
  if (context > kMostTokens || options.sequences > kMostTokens / 2) refuse_size(options, context);
  const auto pages_for = [](std::int64_t tokens) { return ceil_divide(tokens, kPageTokens); };
  const std::int64_t each = options.cache_tokens ? std::min(context, kUsualTokens) : context;
  const std::int64_t all_pages =
      named ? pages_for(*named) : std::max(pages_for(context), pages_for(each) * options.sequences);
  if (all_pages > kMostTokens) refuse_size(options, context);

  SchedulerLimits limits{.vocabulary = config.vocabulary,
                         .context = context,
                         .chunk = std::min({chunk, kLongestStep, all_pages * kPageTokens}),
                         .start_token = config.decoder_start_token,
                         .sequences = options.sequences};
  for (const LayerState& layer : config.layer_states) {
    limits.window = std::max(limits.window, std::min(layer.window, context));
  }
  // In a shared cache, windows and slots have as much again to keep prefixes in.
  const std::int64_t holders = options.cache_tokens ? 2 * options.sequences : options.sequences;
  const ByPool<std::int64_t> pages{all_pages, std::min(all_pages, most_window_pages(limits) * holders), all_pages,
                                   holders};
  for (const LayerState& layer : config.layer_states) {
    const std::optional<Pool> pool = pool_of(layer);
    if (pool) limits.pages[*pool] = pages[*pool];
    if (pool && pool != kSlotPool) limits.cache_tokens = all_pages * kPageTokens;
    if (layer.cross) limits.pages[kSourcePool] = pages[kSourcePool];
  }
  return limits;
}

/// The context that fits one device, which is the wanted one or less.
std::int64_t context_within(const Checkpoint& checkpoint, const MemoryOptions& options, const MemoryPlan& wanted,
                            const MemoryBudget& budget) {
  const ModelConfig& config = checkpoint.config();
  const std::int64_t layers = budget.layers.stop - budget.layers.first;
  const std::string where = layers == config.layers
                                ? budget.device
                                : fmt::format("{}, with {} of the {} layers", budget.device, layers, config.layers);
  const std::int64_t weight_bytes = loaded_bytes(checkpoint, options.weight_type, budget.layers);
  const std::int64_t room = budget.free_bytes - budget.working_bytes - weight_bytes;
  if (room < 0) {
    fail<MemoryError>(
        "{}: the weights need {} and the work {} more, but {} is free. Use a smaller model or a quantised one", where,
        format_bytes(weight_bytes), format_bytes(budget.working_bytes), format_bytes(budget.free_bytes));
  }
  // What would have to shrink is the cache if its size was named, and otherwise the context.
  const std::optional<std::int64_t> named = named_cache(config, options);
  const std::int64_t asked = named.value_or(wanted.context);
  const auto bytes_for = [&](std::int64_t tokens) {
    MemoryOptions tried = options;
    if (named) tried.cache_tokens = tokens;
    const SchedulerLimits limits = limits_for(config, tried, std::min(tokens, wanted.context), wanted.limits.chunk);
    return cache_bytes(config, options.kv_type, limits, budget.layers);
  };
  if (bytes_for(asked) <= room) return wanted.context;

  // By bisection over whole pages, since windows and recurrent state do not grow in proportion.
  std::int64_t fits = 0;
  for (std::int64_t too_many = ceil_divide(asked, kPageTokens); too_many - fits > 1;) {
    const std::int64_t middle = (fits + too_many) / 2;
    (bytes_for(middle * kPageTokens) <= room ? fits : too_many) = middle;
  }
  const std::int64_t longest = fits * kPageTokens;
  if (named || options.context || longest < kShortestDefaultContext) {
    const std::int64_t whole = wanted.context * options.sequences;
    const char* what = named ? "cache" : "context";
    fail<MemoryError>("{}: a KV cache for {} tokens needs {} beside {} of weights, but {} is free. {} would fit", where,
                      options.cache_tokens ? wanted.limits.cache_tokens.value_or(whole) : whole,
                      format_bytes(bytes_for(asked)), format_bytes(weight_bytes), format_bytes(budget.free_bytes),
                      longest > 0 ? fmt::format("A {} of {}", what, longest) : fmt::format("No {}", what));
  }
  return longest;
}

}  // namespace

MemoryPlan plan_memory(const Checkpoint& checkpoint, const MemoryOptions& options, std::int64_t chunk) {
  const ModelConfig& config = checkpoint.config();
  const std::int64_t context = options.context.value_or(config.context);
  if (context < 1 || options.sequences < 1)
    fail<ValueError>("the context and the number of sequences must be positive");
  if (options.cache_tokens.value_or(0) < 0) fail<ValueError>("a cache cannot have {} tokens", *options.cache_tokens);
  if (chunk < 1) fail<ValueError>("a chunk needs at least 1 token, not {}", chunk);
  if (context > config.context && config.family->positions == Positions::learned) {
    fail<LimitError>("a context of {} tokens is too long: this model has positions for {}", context, config.context);
  }
  check_layer_states(config.layer_states);

  const SchedulerLimits limits = limits_for(config, options, context, chunk);
  MemoryPlan plan{
      .context = limits.context, .weight_bytes = loaded_bytes(checkpoint, options.weight_type), .limits = limits};
  const ByPool<std::int64_t> page_bytes = bytes_per_page(config.layer_states, options.kv_type);
  for (const Pool pool : kPools) {
    const auto bytes = checked_multiply(plan.limits.pages[pool], page_bytes[pool]);
    const auto total = bytes ? checked_add(plan.cache_bytes, *bytes) : std::nullopt;
    if (!total) refuse_size(options, context);
    plan.pool_bytes[pool] = *bytes;
    plan.cache_bytes = *total;
  }
  return plan;
}

std::int64_t cache_bytes(const ModelConfig& config, DType kv_type, const SchedulerLimits& limits, LayerRange layers) {
  const ByPool<std::int64_t> page_bytes =
      bytes_per_page(std::span(config.layer_states).subspan(layers.first, layers.stop - layers.first), kv_type);
  std::int64_t bytes = 0;
  for (const Pool pool : kPools) bytes += limits.pages[pool] * page_bytes[pool];
  return bytes;
}

MemoryPlan fit_memory(const Checkpoint& checkpoint, const MemoryOptions& options, std::span<const MemoryBudget> budgets,
                      std::int64_t chunk) {
  const MemoryPlan wanted = plan_memory(checkpoint, options, chunk);
  std::int64_t longest = wanted.context;
  for (const MemoryBudget& budget : budgets) {
    longest = std::min(longest, context_within(checkpoint, options, wanted, budget));
  }
  if (longest == wanted.context) {
    if (wanted.context < options.context.value_or(checkpoint.config().context)) {
      log(LogLevel::info, "the context is {} tokens, since that is all that the cache holds", wanted.context);
    }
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
  return plan_memory(checkpoint, shorter, chunk);
}

}  // namespace treadle
