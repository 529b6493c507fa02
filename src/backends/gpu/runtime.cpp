#include "backends/gpu/runtime.h"

#include <algorithm>

#include "core/counters.h"
#include "core/launch_watch.h"

namespace treadle::gpu {
namespace {

/// An empty tensor is an operand like any other, so it too needs an address.
std::int64_t taken_bytes(std::int64_t bytes) { return std::max<std::int64_t>(bytes, 1); }

}  // namespace

DeviceBuffer::DeviceBuffer(std::shared_ptr<Runtime> runtime, std::int64_t bytes)
    : Buffer(bytes, nullptr), runtime_(std::move(runtime)) {
  ++counters().buffers_allocated;
  note_allocation(bytes);
  const std::scoped_lock lock(runtime_->mutex);
  region_ = runtime_->pool->take(taken_bytes(bytes));
}

DeviceBuffer::~DeviceBuffer() {
  const std::scoped_lock lock(runtime_->mutex);
  runtime_->pool->give_back(region_, taken_bytes(bytes()));
}

}  // namespace treadle::gpu
