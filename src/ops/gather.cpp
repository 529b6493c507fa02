#include "ops/gather.h"

#include "core/apply.h"
#include "core/tensor_data.h"
#include "ops/checks.h"
#include "ops/indexed.h"
#include "ops/scatter.h"
#include "ops/sizes_around.h"
#include "treadle/ops/index.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace ops {

Signature Gather::infer(Layouts inputs) const {
  return {.results = {Result::fresh(inputs[0].dtype, picked_shape(caller, inputs[0], axis, inputs[1]))},
          .row_wise = axis == 0 ? std::vector{1} : std::vector{0, 1}};
}

void Gather::reference(HostViews inputs, HostViews outputs) const {
  const std::int64_t unit = block_bytes(inputs[0].dtype());
  const std::vector<std::byte> source = read_all_stored(inputs[0]);
  std::vector<std::byte> picked;
  for (const std::int64_t place : picked_places(caller, inputs[0], axis, inputs[1])) {
    picked.insert(picked.end(), source.begin() + place * unit, source.begin() + (place + 1) * unit);
  }
  write_all_stored(outputs[0], picked);
}

Gradients Gather::gradient(const GradientCall& call) const {
  return {sum_by_index(call.layout(0), axis, call.input(1), call.gradient())};
}

}  // namespace ops

Tensor gather(const Tensor& x, int axis, const Tensor& indices) {
  const int along = ops::checked_axis("gather", x.shape(), axis);
  ops::require_rank("gather", "the indices", indices.data().layout, x.rank());
  Shape picked = ops::with_size(indices.shape(), along, 1);
  for (int other = 0; other < x.rank(); ++other) {
    if (other == along || x.size(other) == 1) continue;
    if (picked[other] != 1 && picked[other] != x.size(other)) {
      fail<ShapeError>("gather: {} and the indices {} differ in axis {}", to_string(x), to_string(indices), other);
    }
    picked[other] = x.size(other);
  }
  const Tensor source = broadcast_to(x, ops::with_size(picked, along, x.size(along)));
  picked[along] = indices.size(along);
  return apply(ops::Gather{"gather", along}, {source, ops::stretched_indices("gather", indices, picked, along)});
}

Tensor index_select(const Tensor& x, int axis, const Tensor& indices) {
  constexpr std::string_view kCaller = "index_select";
  const int along = ops::checked_axis(kCaller, x.shape(), axis);
  ops::require_rank(kCaller, "the indices", indices.data().layout, 1);
  Tensor column = indices;
  while (column.rank() < x.rank() - along) column = unsqueeze(column, -1);
  const Shape picked = ops::with_size(x.shape(), along, indices.size(0));
  return apply(ops::Gather{kCaller, along}, {x, ops::stretched_indices(kCaller, column, picked, along)});
}

}  // namespace treadle
