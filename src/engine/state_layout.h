#pragma once

// From what each layer declares to pages, bytes and tensors.

#include <cstdint>
#include <optional>
#include <span>

#include "engine/pools.h"
#include "nn/cached_batch.h"
#include "nn/layer_state.h"

namespace treadle {

/// Throws UnsupportedError for a type that no KV cache can have.
void check_kv_type(DType kv_type);

/// Throws FormatError unless each window is positive, and each shared layer has an earlier one that it can share.
void check_layer_states(std::span<const LayerState> layers);

/// The pool of a layer's own state. Nothing if it has none.
std::optional<Pool> pool_of(const LayerState& layer);

/// What one page of each pool takes over these layers. Throws UnsupportedError unless their keys and values can be kept
/// in this type.
ByPool<std::int64_t> bytes_per_page(std::span<const LayerState> layers, DType kv_type);

/// Of unspecified content. In host memory, it takes up room only once it is written.
LayerCache make_layer_cache(const LayerState& layer, const ByPool<std::int64_t>& pages, DType kv_type, Device& device);

}  // namespace treadle
