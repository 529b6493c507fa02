#include "treadle/tensor.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "core/device.h"
#include "core/graph.h"
#include "core/tensor_data.h"
#include "treadle/host_memory.h"

namespace treadle {
namespace {

class WrappedBuffer final : public Buffer {
 public:
  WrappedBuffer(std::int64_t bytes, void* memory, std::shared_ptr<const void> owner)
      : Buffer(bytes, static_cast<std::byte*>(memory)), owner_(std::move(owner)) {}

 private:
  std::shared_ptr<const void> owner_;
};

void require_elements(std::string_view caller, const Tensor& tensor) {
  const Trace* trace = Trace::current();
  if (is_traced(tensor) || (trace != nullptr && trace->has_written(*tensor.data().buffer))) {
    fail<ValueError>("{}: {} is a traced value, which has no elements until its program runs", caller,
                     to_string(tensor));
  }
}

void require_transferable(std::string_view caller, const Tensor& tensor, std::size_t bytes) {
  require_elements(caller, tensor);
  const Layout& layout = tensor.data().layout;
  if (!is_dense(layout) || std::cmp_greater(bytes, extent_bytes(layout))) {
    fail<ValueError>("{}: {} does not begin with {} contiguous bytes", caller, to_string(layout), bytes);
  }
}

/// The elements from the first to the last, if each axis steps over all that the finer ones reach, as in any view.
std::int64_t nested_extent(const Layout& layout) {
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (int axis = 0; axis < layout.shape.rank(); ++axis) axes.emplace_back(layout.strides[axis], layout.shape[axis]);
  std::ranges::sort(axes);
  std::int64_t extent = 1;
  for (const auto& [stride, size] : axes) {
    if (size == 1 || stride == 0) continue;
    if (stride < extent) {
      fail<ValueError>("wrap: {} has {}", to_string(layout), stride < 0 ? "a negative stride" : "axes that overlap");
    }
    if (stride > (std::numeric_limits<std::int64_t>::max() - extent) / (size - 1)) {
      fail<ShapeError>("wrap: {} is too large", to_string(layout));
    }
    extent += stride * (size - 1);
  }
  return extent;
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

Tensor wrap(const HostMemory& memory, const Shape& shape, const Strides& strides, DType dtype,
            std::shared_ptr<const void> owner, Device& device) {
  if (is_quantized(dtype)) fail<TypeError>("wrap: {} is a block format, which takes no strides", name(dtype));
  if (strides.rank() != shape.rank()) {
    fail<ShapeError>("wrap: the shape {} has the strides {}", to_string(shape), to_string(strides));
  }
  // A stride that is never taken may be anything.
  Layout layout = dense_layout(dtype, shape);
  const bool is_empty = shape.count() == 0;
  for (int axis = 0; axis < shape.rank() && !is_empty; ++axis) {
    if (shape[axis] > 1) layout.strides[axis] = strides[axis];
  }
  TensorData data = wrap(memory.first, {is_empty ? 0 : nested_extent(layout)}, dtype, std::move(owner), device).data();
  if (memory.is_read_only) data.buffer->make_read_only();
  data.layout = layout;
  return Tensor(std::move(data));
}

HostMemory host_memory(const Tensor& x) {
  require_elements("host_memory", x);
  if (!x.device().uses_host_memory()) {
    fail<DeviceError>("host_memory: {} is on {}; move it with to()", to_string(x), x.device().describe().name);
  }
  if (x.is_packed()) fail<TypeError>("host_memory: {} is packed; read it back with contiguous()", to_string(x));
  x.device().finish();
  const TensorData& data = x.data();
  return {data.address().host(), data.buffer->is_read_only() || is_broadcast(data.layout)};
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
