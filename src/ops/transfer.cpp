// Moving elements to and from the host, and between devices.

#include <utility>

#include "core/device.h"
#include "core/graph.h"
#include "core/recorder.h"
#include "core/tensor_data.h"
#include "ops/checks.h"
#include "treadle/ops/data.h"

namespace treadle {

Tensor from_bytes(std::span<const std::byte> bytes, const Shape& shape, DType dtype, Device& device) {
  const Layout layout = dense_layout(dtype, shape);
  const std::int64_t needed = extent_bytes(layout);
  if (std::ssize(bytes) != needed) {
    fail<ShapeError>("from_bytes: {} takes {} bytes, but {} were given", to_string(layout), needed, bytes.size());
  }
  Tensor tensor({&device, device.allocate(needed, MemoryUse::whole), 0, layout});
  write_bytes(tensor, bytes);
  // Each run of a program starts from these bytes, even if the last one wrote over the result.
  return Trace::current() != nullptr ? copy(tensor, empty(shape, dtype, device)) : tensor;
}

namespace {

/// A move through the host, as a tape sees it. No device runs this.
struct Transfer {
  static constexpr std::string_view kName = "to";

  Signature infer(Layouts inputs) const { return {{Result::fresh(inputs[0].dtype, inputs[0].shape)}}; }
  Gradients gradient(const GradientCall& call) const { return {call.gradient()}; }
};

template <class Value>
Tensor from_span(std::span<const Value> values, const Shape& shape, DType dtype, Device& device) {
  if (std::ssize(values) != shape.count()) {
    fail<ShapeError>("from_values: {} takes {} values, but {} were given", to_string(shape), shape.count(),
                     values.size());
  }
  return from_bytes(std::as_bytes(values), shape, dtype, device);
}

template <class Value>
std::vector<Value> to_vector(const Tensor& x) {
  const Tensor dense = contiguous(x);
  std::vector<Value> values(extent_bytes(dense.data().layout) / sizeof(Value));
  read_bytes(dense, std::as_writable_bytes(std::span(values)));
  return values;
}

}  // namespace

Tensor from_values(std::span<const float> values, const Shape& shape, Device& device) {
  return from_span(values, shape, DType::f32, device);
}

Tensor from_values(std::span<const std::int32_t> values, const Shape& shape, Device& device) {
  return from_span(values, shape, DType::i32, device);
}

Tensor from_values(std::span<const std::int64_t> values, const Shape& shape, Device& device) {
  return from_span(values, shape, DType::i64, device);
}

std::vector<std::byte> to_bytes(const Tensor& x) { return to_vector<std::byte>(x); }

std::vector<float> to_floats(const Tensor& x) { return to_vector<float>(cast(x, DType::f32)); }

std::vector<std::int64_t> to_integers(const Tensor& x) {
  if (!is_integer(x.dtype())) fail<TypeError>("to_integers: {} is not i8, i32 or i64; cast() it first", to_string(x));
  return to_vector<std::int64_t>(cast(x, DType::i64));
}

Tensor to(const Tensor& x, Device& device) {
  if (&x.device() == &device) return x;
  if (is_traced(x)) fail<DeviceError>("to: a program runs on one device, so a traced value cannot move to another");
  if (x.is_packed()) return pack(to(contiguous(x), device));
  if (!x.device().uses_host_memory() || !device.uses_host_memory()) {
    Tensor moved = from_bytes(to_bytes(x), x.shape(), x.dtype(), device);
    Recorder::offer({Transfer{}, {x}, {moved}}, versions_of({&x, 1}));
    return moved;
  }
  TensorData data = x.data();
  data.device = &device;
  if (data.live_rows) data.live_rows = to(data.live_rows, device);
  return Tensor(std::move(data));
}

}  // namespace treadle
