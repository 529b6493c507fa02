#include "treadle/ops/statistics.h"

#include "conformance/cases/lines.h"

namespace treadle::conformance {
namespace {

using Tensors = std::span<const Tensor>;

void add_segments(Cases& cases, const Lines& lines, const std::vector<float>& offsets, DType offset_type) {
  const auto function = [](Tensors in) {
    const SegmentConfidence found = segment_confidence(in[0], in[1]);
    return std::vector{found.top, found.lead, found.entropy, found.length};
  };
  // Each result is at most 1, and is made of two probabilities, or of probabilities and their logarithms and a sum.
  const auto ones = [=](Tensors in) {
    return std::vector(4, finite_map(function(in)[0], [](double /*top*/) { return 1; }));
  };
  const std::int64_t length = lines.length();
  add_rounded(
      cases, "segment_confidence", fmt::format("segments={},{}", offsets.size() - 1, lines.params()),
      [=](Random& random) -> Operands {
        return {lines.draw(random), encoded(offsets, {std::ssize(offsets)}, offset_type)};
      },
      function, ones, 3 * exponential_roundings(row_roundings(length), length) + sum_roundings(length) + 32);
}

void add_moments(Cases& cases, const Lines& lines) {
  const auto function = [](Tensors in) {
    const AttentionMoments moments = attention_moments(in[0]);
    return std::vector{moments.mass, moments.centroid};
  };
  // The map is positive, and a centroid is one sum over the grid divided by another.
  add_rounded(cases, "attention_moments", lines.params(), lines.operand(), function, function,
              2 * (sum_roundings(lines.shape[-3]) + sum_roundings(lines.shape[-2])) + 8);
}

}  // namespace

void add_statistics_cases(Cases& cases) {
  add_segments(cases, {.shape = {0}}, {0, 0}, DType::i32);
  add_segments(cases, {.shape = {3}}, {2}, DType::i32);
  add_segments(cases, {.shape = {3001}, .spread = 3}, {0, 1, 700, 702, 1500, 1600, 2000, 3001}, DType::i64);
  for (const DType dtype : kFloatTypes) {
    add_segments(cases, {.shape = {41}, .dtype = dtype, .view = View::stepped}, {1, 2, 2, 4, 39}, DType::i32);
    add_moments(cases, {.shape = {2, 3, 5, 19}, .dtype = dtype, .view = View::transposed, .mean = 4});
  }
  for (const Shape& shape : {Shape{1, 1, 1}, Shape{3, 0, 2}, Shape{3, 2, 0}, Shape{16, 17, 77}}) {
    add_moments(cases, {.shape = shape, .mean = 4});
  }
}

}  // namespace treadle::conformance
