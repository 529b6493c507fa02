#include "engine/state_layout.h"

#include "base/fail.h"
#include "core/tensor_data.h"
#include "formats/format.h"
#include "ops/sizes_around.h"

namespace treadle {
namespace {

bool has_pages(const LayerState& layer) { return layer.kind == StateKind::full || layer.kind == StateKind::windowed; }

std::int64_t page_bytes(const KvShape& shape, DType kv_type) {
  if (shape.head_dim % block_size(kv_type) != 0) {
    fail<UnsupportedError>("a {} KV cache needs heads that are a multiple of {} wide, and this model's are {}. Use f16",
                           name(kv_type), block_size(kv_type), shape.head_dim);
  }
  return 2 * kPageTokens * shape.kv_heads * stored_bytes(kv_type, shape.head_dim);
}

std::int64_t slot_bytes(const Shape& shape) {
  // Far above any published model's, and low enough that no sum over the layers overflows.
  constexpr std::int64_t most_floats = std::int64_t{1} << 40;
  if (shape.count() > most_floats) fail<LimitError>("a recurrent state of {} is too large", to_string(shape));
  return stored_bytes(DType::f32, shape.count());
}

}  // namespace

void check_kv_type(DType kv_type) {
  if (!is_float(kv_type) && kv_type != DType::q8_0) {
    fail<UnsupportedError>("the KV cache cannot be {}, only f16, f32, bf16 or q8_0", name(kv_type));
  }
}

void check_layer_states(std::span<const LayerState> layers) {
  for (std::int64_t index = 0; index < std::ssize(layers); ++index) {
    const LayerState& layer = layers[index];
    if (layer.kind == StateKind::windowed && layer.window < 1) {
      fail<FormatError>("layer {} has a window of {} tokens", index, layer.window);
    }
    if (layer.kind == StateKind::shared &&
        (layer.owner < 0 || layer.owner >= index || !has_pages(layers[layer.owner]))) {
      fail<FormatError>("layer {} cannot share the keys and values of layer {}", index, layer.owner);
    }
  }
}

std::optional<Pool> pool_of(const LayerState& layer) {
  if (has_pages(layer)) return layer.kind == StateKind::full ? kFullPool : kWindowPool;
  return layer.kind == StateKind::recurrent ? std::optional(kSlotPool) : std::nullopt;
}

ByPool<std::int64_t> bytes_per_page(std::span<const LayerState> layers, DType kv_type) {
  check_kv_type(kv_type);
  ByPool<std::int64_t> bytes{};
  for (const LayerState& layer : layers) {
    if (has_pages(layer)) bytes[*pool_of(layer)] += page_bytes(layer.kv, kv_type);
    if (layer.cross) bytes[kSourcePool] += page_bytes(*layer.cross, kv_type);
    for (const Shape& shape : layer.shapes) bytes[kSlotPool] += slot_bytes(shape);
  }
  return bytes;
}

LayerCache make_layer_cache(const LayerState& layer, const ByPool<std::int64_t>& pages, DType kv_type, Device& device) {
  const auto make_pages = [&](Pool pool, const KvShape& shape) {
    return make_kv_pages(pages[pool], shape.kv_heads, shape.head_dim, kv_type, device);
  };
  LayerCache cache;
  if (has_pages(layer)) cache.own = make_pages(*pool_of(layer), layer.kv);
  if (layer.cross) cache.source = make_pages(kSourcePool, *layer.cross);
  for (const Shape& shape : layer.shapes) {
    const Layout layout = dense_layout(DType::f32, ops::with_new_axis(shape, 0, pages[kSlotPool]));
    cache.recurrent.push_back(allocate(layout, device, MemoryUse::gradual));
  }
  return cache;
}

}  // namespace treadle
