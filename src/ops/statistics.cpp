#include "treadle/ops/statistics.h"

#include <limits>

#include "core/tensor_data.h"
#include "ops/checks.h"
#include "treadle/ops/create.h"
#include "treadle/ops/data.h"
#include "treadle/ops/elementwise.h"
#include "treadle/ops/index.h"
#include "treadle/ops/norm.h"
#include "treadle/ops/reduce.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// The sum over axis -2 of `weights`, each times its index there.
Tensor first_moment(const Tensor& weights) {
  const Tensor places = arange(0, static_cast<double>(weights.size(-2)), 1, DType::f32, weights.device());
  return sum(weights * unsqueeze(places, 1), -2);
}

}  // namespace

SegmentConfidence segment_confidence(const Tensor& logits, const Tensor& offsets) {
  constexpr std::string_view kOp = "segment_confidence";
  ops::require_float(kOp, "the column of logits", logits.data().layout);
  ops::require_rank(kOp, "the logits", logits.data().layout, 1);
  ops::require_indices(kOp, "the offsets", offsets.data().layout);
  ops::require_rank(kOp, "the offsets", offsets.data().layout, 1);
  if (offsets.count() == 0) fail<ShapeError>("{}: the offsets [0] need one entry more than there are segments", kOp);

  // Looking a number up among the places checks it on the device.
  const Tensor places = arange(0, static_cast<double>(logits.count()) + 1, 1, DType::i32, logits.device());
  const Tensor bounds = gather(places, 0, offsets);
  const Tensor starts = slice(bounds, 0, 0, bounds.count() - 1);
  const Tensor stops = slice(bounds, 0, 1, bounds.count());
  const Tensor length = gather(places, 0, stops - starts);

  // A row for each segment, in which the other segments are masked.
  const Tensor columns = slice(places, 0, 0, logits.count());
  const Tensor from_start = where(columns >= unsqueeze(starts, 1), cast(logits, DType::f32), -kInfinity);
  const Tensor rows = where(columns < unsqueeze(stops, 1), from_start, -kInfinity);
  const Tensor probabilities = softmax(rows);

  const Tensor best = top_k(pad(probabilities, 1, 0, 2), 2).values;
  const Tensor top = contiguous(select(best, 1, 0));
  const Tensor entropy = sum(probabilities * where(probabilities > 0, -log_softmax(rows), 0), 1);
  return {top, top - select(best, 1, 1), entropy / log(clamp(cast(length, DType::f32), 2, kInfinity)), length};
}

AttentionMoments attention_moments(const Tensor& map) {
  ops::require_float("attention_moments", "the map", map.data().layout);
  ops::require_least_rank("attention_moments", "the map", map.data().layout, 3);
  const Tensor weights = cast(map, DType::f32);
  const Tensor of_rows = sum(weights, -2);
  const Tensor mass = sum(of_rows, -2);
  const Tensor moments = stack({first_moment(of_rows), first_moment(sum(weights, -3))}, -1);
  return {mass, moments / unsqueeze(clamp(mass, 1e-8, kInfinity), -1)};
}

}  // namespace treadle
