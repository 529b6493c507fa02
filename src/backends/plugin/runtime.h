#pragma once

#include <memory>
#include <mutex>

#include "backends/gpu/pool.h"
#include "backends/plugin/back_end.h"
#include "core/buffer.h"

namespace treadle::plugin {

/// An open device of a plug-in: its queue and its memory. Its buffers, kernels and recordings share it, so that any of
/// them may be the last to go.
class Runtime final : public gpu::Allocator, public std::enable_shared_from_this<Runtime> {
 public:
  Runtime(const BackEnd& back_end, int index, int threads);

  const BackEnd& back_end() const { return back_end_; }
  const treadle_plugin& table() const { return back_end_.table; }
  void* handle() const { return handle_; }
  const gpu::DriverInfo& info() const override { return info_; }

  std::int64_t free_bytes() override { return table().free_bytes != nullptr ? table().free_bytes(handle_) : -1; }

  /// Null if the plug-in works in host memory.
  gpu::Pool* pool() const { return pool_.get(); }

  /// Takes the mutex itself.
  std::shared_ptr<Buffer> make_buffer(std::int64_t bytes, MemoryUse use);

  treadle_plugin_address address_of(Address address) const;

  /// Throws the error, if there is one, as MemoryError, IndexError or DeviceError.
  void check(const treadle_plugin_error* error, std::string_view action) const;

  /// Comes before each call that may queue something.
  void note_work() { is_busy_ = true; }

  void finish() override;

  /// finish() for a destructor.
  void settle() noexcept;

  /// Held around each call of the plug-in or the pool, and through a capture.
  std::recursive_mutex mutex;
  /// Until a capture fails.
  bool captures = false;

 private:
  std::unique_ptr<gpu::Memory> allocate(std::int64_t bytes) override;

  const BackEnd& back_end_;
  void* handle_ = nullptr;
  gpu::DriverInfo info_;
  bool is_busy_ = false;
  std::unique_ptr<gpu::Pool> pool_;
};

}  // namespace treadle::plugin
