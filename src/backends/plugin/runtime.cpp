#include "backends/plugin/runtime.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "core/counters.h"

namespace treadle::plugin {
namespace {

class Allocation final : public gpu::Memory {
 public:
  Allocation(Runtime& runtime, std::int64_t bytes) : runtime_(runtime) {
    runtime.check(runtime.table().allocate(runtime.handle(), bytes, &memory_), "an allocation");
  }

  ~Allocation() override {
    runtime_.settle();
    runtime_.table().release_memory(runtime_.handle(), memory_);
  }

  void* memory() const { return memory_; }

 private:
  Runtime& runtime_;
  void* memory_ = nullptr;
};

class PooledBuffer final : public Buffer {
 public:
  PooledBuffer(std::shared_ptr<Runtime> runtime, std::int64_t bytes)
      : Buffer(bytes, nullptr), runtime_(std::move(runtime)), region_(runtime_->pool()->take(taken_bytes())) {}

  ~PooledBuffer() override {
    const std::scoped_lock lock(runtime_->mutex);
    runtime_->pool()->give_back(region_, taken_bytes());
  }

  treadle_plugin_address at(std::int64_t offset) const {
    return {static_cast<const Allocation*>(region_.memory)->memory(), region_.offset + offset};
  }

 private:
  /// An empty tensor needs an address too.
  std::int64_t taken_bytes() const { return std::max<std::int64_t>(bytes(), 1); }

  std::shared_ptr<Runtime> runtime_;
  gpu::Region region_;
};

}  // namespace

Runtime::Runtime(const BackEnd& back_end, int index, int threads) : back_end_(back_end) {
  info_.name = fmt::format("{}:{}", back_end.name, index);
  treadle_plugin_device device{.size = sizeof device, .index = index, .threads = threads};
  if (table().open != nullptr) check(table().open(&device), "opening");
  handle_ = device.handle;
  info_.description = device.description != nullptr ? device.description : back_end.name;
  if (table().allocate == nullptr) return;

  if (device.memory_bytes <= 0) fail<DeviceError>("{} has memory of its own, but open() gives no size", info_.name);
  info_.memory_bytes = info_.largest_allocation = device.memory_bytes;
  const gpu::Settings settings = gpu::Settings::from_environment();
  captures = settings.capture && table().replay != nullptr;
  pool_ = gpu::make_pool(*this, settings);
}

std::shared_ptr<Buffer> Runtime::make_buffer(std::int64_t bytes, MemoryUse use) {
  if (pool_ == nullptr) return allocate_host_buffer(bytes, use);
  ++counters().buffers_allocated;
  const std::scoped_lock lock(mutex);
  return std::make_shared<PooledBuffer>(shared_from_this(), bytes);
}

treadle_plugin_address Runtime::address_of(Address address) const {
  if (address.buffer == nullptr) return {};
  if (pool_ == nullptr) return {address.buffer->host(), address.offset};
  const auto* const buffer = dynamic_cast<const PooledBuffer*>(address.buffer);
  if (buffer == nullptr) fail<DeviceError>("{} was given memory that is not its own", info_.name);
  return buffer->at(address.offset);
}

void Runtime::check(const treadle_plugin_error* error, std::string_view action) const {
  if (error == nullptr) return;
  const std::string message = fmt::format("{} failed on {}: {}", action, info_.name,
                                          error->message != nullptr ? error->message : "it does not say why");
  if (error->kind == TREADLE_PLUGIN_OUT_OF_MEMORY) throw MemoryError(message);
  if (error->kind == TREADLE_PLUGIN_BAD_INDEX) throw IndexError(message);
  throw DeviceError(message);
}

void Runtime::finish() {
  if (std::exchange(is_busy_, false) && table().finish != nullptr) check(table().finish(handle_), "a queued op");
}

void Runtime::settle() noexcept {
  try {
    finish();
  } catch (const std::exception& error) {
    log_line(LogLevel::warning, error.what());
  }
}

std::unique_ptr<gpu::Memory> Runtime::allocate(std::int64_t bytes) {
  return std::make_unique<Allocation>(*this, bytes);
}

}  // namespace treadle::plugin
