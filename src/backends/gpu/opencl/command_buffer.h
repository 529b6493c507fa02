#pragma once

// Captures, as the command buffers of cl_khr_command_buffer.

#include <memory>
#include <optional>
#include <vector>

#include "backends/gpu/opencl/module.h"

namespace treadle::gpu::opencl {

/// Nothing unless the device has just the version that is declared, and all else that CommandBuffer needs.
std::optional<CaptureApi> find_capture_api(Object platform, Object device);

class CommandBuffer final : public Capture {
 public:
  CommandBuffer(const CaptureApi& functions, Object queue);
  ~CommandBuffer() override;

  void launch(const Dispatch& dispatch);
  void copy(Region source, Region destination, std::int64_t bytes);
  void finalize();

  void replay() override;

 private:
  /// Calls a function that records a command, so that this follows the one before.
  template <class Record, class... Arguments>
  void record(const char* action, Record function, Arguments... arguments);

  CaptureApi functions_;
  Object buffer_;
  std::optional<SyncPoint> last_command_;
  Owned<&Api::release_event> last_replay_;
  /// PoCL reads a kernel's arguments at each replay, so each command has a kernel object of its own.
  std::vector<std::unique_ptr<OpenClFunction>> kernels_;
};

}  // namespace treadle::gpu::opencl
