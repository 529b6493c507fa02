#include "nn/batch.h"

#include <utility>

#include "treadle/ops.h"

namespace treadle {
namespace {

Tensor join_heads(const Tensor& x) { return reshape(x, {x.size(0), x.size(1) * x.size(2)}); }

}  // namespace

Batch::Batch(Tensor tokens, TokenPlaces places, WantedRows wanted, std::vector<KvPages> cache)
    : tokens_(std::move(tokens)), places_(std::move(places)), wanted_(std::move(wanted)), cache_(std::move(cache)) {}

Tensor Batch::kept_rows(std::int64_t layer, const Tensor& x) const {
  return narrows(layer) ? take_rows(x, wanted_.indices) : x;
}

Tensor Batch::attend(std::int64_t layer, const Tensor& queries, const Tensor& keys, const Tensor& values, float scale) {
  KvPages& pages = cache_.at(layer);
  pages = write_cache(pages, keys, values, places_);
  if (!narrows(layer)) return join_heads(paged_attention(queries, pages, places_, scale));

  const Tensor kept = kept_rows(layer, join_heads(queries));
  const Shape kept_shape{kept.size(0), queries.size(1), queries.size(2)};
  return join_heads(paged_attention(reshape(kept, kept_shape), pages, wanted_.places, scale));
}

}  // namespace treadle
