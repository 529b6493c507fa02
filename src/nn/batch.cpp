#include "nn/batch.h"

#include <utility>

#include "core/tensor_data.h"
#include "treadle/ops.h"

namespace treadle {
namespace {

Tensor join_heads(const Tensor& x) { return reshape(x, {x.size(0), x.size(1) * x.size(2)}); }

}  // namespace

Batch::Batch(Tensor tokens, std::vector<LayerInputs> layers) : tokens_(std::move(tokens)), layers_(std::move(layers)) {}

Tensor Batch::handed_to(std::int64_t layer, const Tensor& value) const {
  const Tensor& positions = layers_.at(layer).places.positions;
  if (&value.device() == &positions.device()) return value;
  const Tensor moved = to(value, positions.device());
  // Each device has its own copy of the count.
  return value.data().live_rows ? with_live_rows(moved, positions.data().live_rows) : moved;
}

Tensor Batch::kept_rows(std::int64_t layer, const Tensor& x) const {
  return narrows(layer) ? take_rows(x, layers_.back().wanted.indices) : x;
}

Tensor Batch::attend(std::int64_t layer, const Tensor& queries, const Tensor& keys, const Tensor& values, float scale) {
  auto& [places, wanted, pages] = layers_.at(layer);
  pages = write_cache(pages, keys, values, places);
  if (!narrows(layer)) return join_heads(paged_attention(queries, pages, places, scale));

  const Tensor kept = kept_rows(layer, join_heads(queries));
  const Shape kept_shape{kept.size(0), queries.size(1), queries.size(2)};
  return join_heads(paged_attention(reshape(kept, kept_shape), pages, wanted.places, scale));
}

}  // namespace treadle
