#include "ops/copy.h"

#include "core/apply.h"
#include "core/tensor_data.h"
#include "formats/format.h"
#include "ops/checks.h"
#include "treadle/ops/data.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace ops {

Signature Copy::infer(Layouts inputs) const {
  const Layout& source = inputs[0];
  const Layout& destination = inputs[1];
  require_shape(kName, "the source", source, destination.shape);
  if (source.dtype != destination.dtype && format_of(destination.dtype).encode == nullptr) {
    fail<UnsupportedError>("copy: {} can be read but not written, as it has no encoder", name(destination.dtype));
  }
  if (source.packed || destination.packed) return {.results = {Result::written(1)}, .packable = {0, 1}};
  return {.results = {Result::written(1)}, .row_wise = {0, 1}};
}

void Copy::reference(HostViews inputs, HostViews outputs) const {
  const HostView& source = inputs[0];
  const HostView& destination = outputs[0];
  for (std::int64_t row = 0; row < source.rows(); ++row) {
    if (source.dtype() == destination.dtype()) {
      destination.write_stored(row, source.read_stored(row));
    } else {
      destination.write(row, source.read(row));
    }
  }
}

}  // namespace ops

namespace {

Tensor fresh_copy(const Tensor& x, DType dtype) {
  const Tensor result = empty(x.shape(), dtype, x.device());
  const Tensor& live_rows = x.data().live_rows;
  return copy(x, live_rows ? with_live_rows(result, live_rows) : result);
}

}  // namespace

Tensor copy(const Tensor& source, const Tensor& destination) {
  const bool unpacks_directly =
      destination.is_contiguous() && source.dtype() == destination.dtype() && source.shape() == destination.shape();
  Tensor ready =
      broadcast_to(source.is_packed() && !unpacks_directly ? contiguous(source) : source, destination.shape());
  if (destination.is_packed()) ready = contiguous(cast(ready, destination.dtype()));
  if (overlap(ready, destination)) ready = clone(ready);
  return apply(ops::Copy{}, {ready, destination});
}

Tensor clone(const Tensor& x) { return fresh_copy(x, x.dtype()); }

Tensor cast(const Tensor& x, DType dtype) { return x.dtype() == dtype ? x : fresh_copy(x, dtype); }

Tensor quantize(const Tensor& x, DType dtype) {
  if (!is_quantized(dtype)) fail<TypeError>("quantize: {} is not a block format; use cast()", name(dtype));
  return cast(x, dtype);
}

Tensor contiguous(const Tensor& x) { return x.is_contiguous() ? x : clone(x); }

Tensor pack(const Tensor& weight) {
  if (weight.is_packed()) return weight;
  const Layout& layout = weight.data().layout;
  ops::require_least_rank("pack", "the weight", layout, 2);
  if (weight.dtype() == DType::i32 || weight.dtype() == DType::i64) {
    fail<TypeError>("pack: the weight is {}, not a float, i8 or a block format", name(weight.dtype()));
  }
  Tensor packed = copy(weight, allocate(packed_layout(layout.dtype, layout.shape, weight.device()), weight.device()));
  packed.data().buffer->make_read_only();
  return packed;
}

}  // namespace treadle
