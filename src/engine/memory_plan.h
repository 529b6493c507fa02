#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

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
  /// How many sequences of that length the cache holds at once.
  std::int64_t sequences = 1;
};

struct MemoryPlan {
  std::int64_t context = 0;
  std::int64_t pages = 0;
  std::int64_t weight_bytes = 0;
  /// When every page is in use.
  std::int64_t cache_bytes = 0;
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

/// Throws UnsupportedError for a type that no KV cache can have.
void check_kv_type(DType kv_type);

/// Over all layers. Throws UnsupportedError unless the model's keys and values can be kept in this type.
std::int64_t cache_bytes_per_token(const ModelConfig& config, DType kv_type);

/// What the options ask for, from the headers alone. Throws LimitError for a context that the model cannot have.
MemoryPlan plan_memory(const Checkpoint& checkpoint, const MemoryOptions& options);

/// The same within each budget. A context that was not chosen shrinks to fit, with a line in the log. Throws
/// MemoryError, with the device and the figures, if that is not enough.
MemoryPlan fit_memory(const Checkpoint& checkpoint, const MemoryOptions& options,
                      std::span<const MemoryBudget> budgets);

}  // namespace treadle
