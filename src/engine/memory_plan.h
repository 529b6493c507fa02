#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "engine/scheduler.h"
#include "engine/state_layout.h"
#include "models/checkpoint.h"
#include "models/layer_devices.h"

namespace treadle {

/// The choices that decide how much memory a model needs.
struct MemoryOptions {
  /// See loaded_dtype(). Nothing keeps the file's own types.
  std::optional<DType> weight_type;
  DType kv_type = DType::f16;
  /// The longest sequence. Nothing takes the model's own, or as much of that as fits.
  std::optional<std::int64_t> context;
  /// How many sequences run at once.
  std::int64_t sequences = 1;
  /// The tokens of a cache that they all share, or kAutomaticCache. The context is then no longer than this. With
  /// nothing, each sequence has room for a whole context.
  std::optional<std::int64_t> cache_tokens;
};

/// A shared cache of one whole context, or of kUsualTokens for each sequence if that is more. A server's default.
inline constexpr std::int64_t kAutomaticCache = 0;
inline constexpr std::int64_t kUsualTokens = 4096;

inline constexpr std::int64_t kDefaultChunk = 512;

/// A longer step would be no faster, and its buffers grow with it.
inline constexpr std::int64_t kLongestStep = 4096;

struct MemoryPlan {
  std::int64_t context = 0;
  std::int64_t weight_bytes = 0;
  /// Of every kind of state when every page is in use, and the same for each pool.
  std::int64_t cache_bytes = 0;
  ByPool<std::int64_t> pool_bytes{};
  SchedulerLimits limits;
};

/// Left free on any device for activations, logits and the program itself.
inline constexpr std::int64_t kWorkingBytes = 64'000'000;

/// What one device has, and the layers that it must hold.
struct MemoryBudget {
  std::string device;
  std::int64_t free_bytes = 0;
  std::int64_t working_bytes = kWorkingBytes;
  LayerRange layers;
};

/// What the options ask for, from the headers alone. The chunk counts because windowed layers hold one beside their
/// window. Throws LimitError for a context that the model cannot have.
MemoryPlan plan_memory(const Checkpoint& checkpoint, const MemoryOptions& options, std::int64_t chunk = kDefaultChunk);

/// The part of a plan's cache that some layers hold.
std::int64_t cache_bytes(const ModelConfig& config, DType kv_type, const SchedulerLimits& limits, LayerRange layers);

/// plan_memory() within each budget. A context that was not chosen shrinks to fit, with a line in the log. Throws
/// MemoryError, with the device and the figures, if that is not enough.
MemoryPlan fit_memory(const Checkpoint& checkpoint, const MemoryOptions& options, std::span<const MemoryBudget> budgets,
                      std::int64_t chunk = kDefaultChunk);

}  // namespace treadle
