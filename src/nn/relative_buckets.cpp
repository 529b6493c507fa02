#include "nn/relative_buckets.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "treadle/ops.h"

namespace treadle {

std::int32_t RelativeBuckets::causal_bucket(std::int64_t distance) const {
  const std::int64_t exact = count / 2;
  if (distance < exact) return static_cast<std::int32_t>(distance);
  // Some distances lie just on the edge of a bucket, and models were trained with the side that f32 puts them on.
  const auto range = static_cast<float>(std::log(static_cast<double>(max_distance) / static_cast<double>(exact)));
  const float share = std::log(static_cast<float>(distance) / static_cast<float>(exact)) / range;
  const auto further = static_cast<std::int64_t>(share * static_cast<float>(count - exact));
  return static_cast<std::int32_t>(std::min(exact + further, count - 1));
}

std::int32_t RelativeBuckets::two_way_bucket(std::int64_t offset) const {
  const RelativeBuckets one_way{count / 2, max_distance};
  return one_way.causal_bucket(std::abs(offset)) + static_cast<std::int32_t>(offset > 0 ? one_way.count : 0);
}

Tensor RelativeBuckets::distance_bias(const Tensor& terms) const {
  std::vector<std::int32_t> buckets;
  for (std::int64_t distance = 0; distance <= max_distance; ++distance) buckets.push_back(causal_bucket(distance));
  return contiguous(transpose(take_rows(terms, from_values(buckets, {std::ssize(buckets)}, terms.device()))));
}

RelativePositions RelativeBuckets::relative_positions(const Tensor& terms) const {
  std::vector<std::int32_t> buckets;
  for (std::int64_t offset = -max_distance; offset <= max_distance; ++offset) buckets.push_back(two_way_bucket(offset));
  return {.table = take_rows(terms, from_values(buckets, {std::ssize(buckets)}, terms.device()))};
}

}  // namespace treadle
