#pragma once

// What each layer of a model remembers of a sequence between steps. The engine provides the memory, and Batch hands it
// to the layer.

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "treadle/shape.h"

namespace treadle {

enum class StateKind : std::uint8_t {
  none,       ///< nothing, as in an encoder
  full,       ///< the keys and values of every token
  windowed,   ///< those of the latest tokens
  shared,     ///< nothing of its own: it attends to an earlier layer's keys and values, within that layer's window
  recurrent,  ///< tensors of fixed shapes, which each token overwrites
};

/// Of one token's keys, and of its values.
struct KvShape {
  std::int64_t kv_heads = 0;
  std::int64_t head_dim = 0;
};

struct LayerState {
  StateKind kind = StateKind::none;
  /// If full or windowed.
  KvShape kv;
  /// If windowed: position p sees the positions k with p - window < k <= p. Otherwise 0.
  std::int64_t window = 0;
  /// If shared: the earlier layer, which is full or windowed.
  std::int64_t owner = 0;
  /// If recurrent: one sequence's f32 tensors.
  std::vector<Shape> shapes;
  /// Beside any kind: the layer also attends to the keys and values of a source that was encoded beforehand.
  std::optional<KvShape> cross;

  static LayerState full(KvShape kv) { return {.kind = StateKind::full, .kv = kv}; }
  static LayerState windowed(KvShape kv, std::int64_t window) {
    return {.kind = StateKind::windowed, .kv = kv, .window = window};
  }
  static LayerState shared_with(std::int64_t owner) { return {.kind = StateKind::shared, .owner = owner}; }
  static LayerState recurrent(std::vector<Shape> shapes) {
    return {.kind = StateKind::recurrent, .shapes = std::move(shapes)};
  }
};

}  // namespace treadle
