#include "treadle/tensor.h"

#include <utility>

#include "base/fail.h"
#include "core/device.h"
#include "core/graph.h"
#include "core/tensor_data.h"

namespace treadle {
namespace {

class WrappedBuffer final : public Buffer {
 public:
  WrappedBuffer(std::int64_t bytes, void* memory, std::shared_ptr<const void> owner)
      : Buffer(bytes, static_cast<std::byte*>(memory)), owner_(std::move(owner)) {}

 private:
  std::shared_ptr<const void> owner_;
};

void require_transferable(std::string_view caller, const Tensor& tensor, std::size_t bytes) {
  const Trace* trace = Trace::current();
  if (is_traced(tensor) || (trace != nullptr && trace->has_written(*tensor.data().buffer))) {
    fail<ValueError>("{}: {} is a traced value, which has no elements until its program runs", caller,
                     to_string(tensor));
  }
  const Layout& layout = tensor.data().layout;
  if (!is_dense(layout) || std::cmp_greater(bytes, extent_bytes(layout))) {
    fail<ValueError>("{}: {} does not begin with {} contiguous bytes", caller, to_string(layout), bytes);
  }
}

}  // namespace

Tensor::Tensor(TensorData data) : data_(std::make_shared<const TensorData>(std::move(data))) {}

const TensorData& Tensor::data() const {
  if (data_ == nullptr) fail<ValueError>("a tensor was used before anything was assigned to it");
  return *data_;
}

DType Tensor::dtype() const { return data().layout.dtype; }
const Shape& Tensor::shape() const { return data().layout.shape; }
const Strides& Tensor::strides() const { return data().layout.strides; }
Device& Tensor::device() const { return *data().device; }
bool Tensor::is_contiguous() const { return is_dense(data().layout); }
bool Tensor::is_packed() const { return data().layout.packed; }

std::int64_t Tensor::size(int axis) const {
  if (axis < -rank() || axis >= rank()) fail<ShapeError>("size: {} has no axis {}", to_string(*this), axis);
  return shape()[axis];
}

std::string to_string(const Tensor& tensor) {
  return fmt::format("{}{}", name(tensor.dtype()), to_string(tensor.shape()));
}

Tensor allocate(const Layout& layout, Device& device, MemoryUse use) {
  const std::int64_t bytes = extent_bytes(layout);
  const Trace* trace = Trace::current();
  return Tensor({&device,
                 trace != nullptr ? std::make_shared<StandIn>(bytes, trace->id()) : device.allocate(bytes, use), 0,
                 layout});
}

Tensor empty(const Shape& shape, DType dtype, Device& device) { return allocate(dense_layout(dtype, shape), device); }

Layout packed_layout(DType dtype, const Shape& shape, const Device& device) {
  Layout layout = dense_layout(dtype, shape);
  layout.packed = true;
  layout.packed_bytes = device.packed_bytes(dtype, shape);
  return layout;
}

Tensor wrap(void* memory, const Shape& shape, DType dtype, std::shared_ptr<const void> owner, Device& device) {
  if (!device.uses_host_memory()) fail<DeviceError>("wrap: {} cannot work in host memory", device.describe().name);
  const Layout layout = dense_layout(dtype, shape);
  const std::int64_t bytes = extent_bytes(layout);
  if (memory == nullptr && bytes > 0) fail<ValueError>("wrap: the pointer is null");
  if (!is_quantized(dtype) && reinterpret_cast<std::uintptr_t>(memory) % block_bytes(dtype) != 0) {
    fail<ValueError>("wrap: {} elements must be aligned to {} bytes", name(dtype), block_bytes(dtype));
  }
  return Tensor({&device, std::make_shared<WrappedBuffer>(bytes, memory, std::move(owner)), 0, layout});
}

Tensor wrap(const void* memory, const Shape& shape, DType dtype, std::shared_ptr<const void> owner, Device& device) {
  Tensor tensor = wrap(const_cast<void*>(memory), shape, dtype, std::move(owner), device);
  tensor.data().buffer->make_read_only();
  return tensor;
}

bool overlap(const Tensor& a, const Tensor& b) {
  const TensorData& first = a.data();
  const TensorData& second = b.data();
  std::int64_t distance = second.offset - first.offset;
  if (first.buffer != second.buffer) {
    // Two buffers can wrap the same host memory.
    if (first.buffer->host() == nullptr || second.buffer->host() == nullptr) return false;
    distance +=
        reinterpret_cast<std::intptr_t>(second.buffer->host()) - reinterpret_cast<std::intptr_t>(first.buffer->host());
  }
  const std::int64_t first_bytes = extent_bytes(first.layout);
  const std::int64_t second_bytes = extent_bytes(second.layout);
  return first_bytes > 0 && second_bytes > 0 && distance < first_bytes && -distance < second_bytes;
}

void require_writable(std::string_view caller, const Tensor& tensor) {
  const TensorData& data = tensor.data();
  if (data.buffer->is_read_only()) fail<ValueError>("{}: the destination {} is read-only", caller, to_string(tensor));
  if (is_broadcast(data.layout))
    fail<ValueError>("{}: the destination {} is broadcast", caller, to_string(data.layout));
}

void write_bytes(const Tensor& destination, std::span<const std::byte> bytes) {
  require_transferable("write_bytes", destination, bytes.size());
  require_writable("write_bytes", destination);
  destination.device().upload(bytes, destination.data().address());
  destination.data().buffer->note_write();
}

void read_bytes(const Tensor& source, std::span<std::byte> bytes) {
  require_transferable("read", source, bytes.size());
  source.device().download(source.data().address(), bytes);
}

Tensor with_live_rows(const Tensor& x, const Tensor& count) {
  if (x.rank() == 0 || x.is_packed()) fail<ShapeError>("with_live_rows: {} has no rows to limit", to_string(x));
  if (count.dtype() != DType::i32 || count.count() != 1) {
    fail<TypeError>("with_live_rows: the count is {}, not one i32", to_string(count));
  }
  if (&count.device() != &x.device()) fail<DeviceError>("with_live_rows: the count is on another device");
  TensorData data = x.data();
  data.live_rows = count;
  return Tensor(std::move(data));
}

}  // namespace treadle
