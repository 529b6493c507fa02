// Moving elements to and from the host, and between devices.

#include "ops/transfer.h"

#include <utility>

#include "core/channel.h"
#include "core/graph.h"
#include "core/live_rows.h"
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

/// Fills `destination`, which is new, from a dense tensor of another device; while tracing, at each run.
Tensor transfer(const Tensor& source, const Tensor& destination) {
  Trace* trace = Trace::current();
  const auto* stand_in = dynamic_cast<const StandIn*>(source.data().buffer.get());
  if (stand_in != nullptr && (trace == nullptr || trace->id() != stand_in->trace())) {
    fail<ValueError>("to: {} is a traced value, used outside the function that was traced", to_string(source));
  }
  const Node node{ops::Transfer{}, {source}, {destination}};
  const std::int64_t bytes = extent_bytes(source.data().layout);
  destination.data().buffer->note_write();
  if (trace != nullptr) {
    trace->append(node);
  } else if (bytes > 0) {
    open_channel(source.device(), destination.device(), bytes)
        ->copy(source.data().address(), destination.data().address(), bytes);
  }
  Recorder::offer(node, versions_of(node.inputs));
  return destination;
}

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
  if (x.is_packed()) return pack(to(contiguous(x), device));
  if (!x.device().uses_host_memory() || !device.uses_host_memory()) {
    const Tensor moved = transfer(contiguous(x), empty(x.shape(), x.dtype(), device));
    const Tensor& count = x.data().live_rows;
    return count ? with_live_rows(moved, transfer(count, allocate_copy_of_count(count, device))) : moved;
  }
  TensorData data = x.data();
  data.device = &device;
  if (data.live_rows) data.live_rows = to(data.live_rows, device);
  return Tensor(std::move(data));
}

}  // namespace treadle
