#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "backends/gpu/cuda_like/compiler.h"
#include "backends/gpu/cuda_like/stream.h"
#include "backends/gpu/driver.h"

namespace treadle::gpu::cuda_like {

/// The driver, as far as it is the same for CUDA and HIP.
class StreamDriver : public Driver {
 public:
  /// `info` holds the name, the target and the kind of capture, and the architecture as its description.
  StreamDriver(std::unique_ptr<Chip> chip, Compiler compiler, DriverInfo info);

  const DriverInfo& info() const override { return info_; }
  std::int64_t free_bytes() override;
  std::unique_ptr<Memory> allocate(std::int64_t bytes) override;
  std::unique_ptr<Module> compile(const std::string& source) override;
  std::unique_ptr<Module> load(std::span<const std::byte> binary) override;
  void launch(const Dispatch& dispatch) override;
  void copy(Region source, Region destination, std::int64_t bytes) override;
  void upload(std::span<const std::byte> bytes, Region destination) override;
  void download(Region source, std::span<std::byte> bytes) override;
  void finish() override;
  void begin_capture() override;
  std::unique_ptr<Capture> end_capture() override;
  bool reaches(Driver& peer) override;
  std::unique_ptr<Event> make_event() override;
  void signal(Event& event) override;
  void wait(const Event& event) override;
  void copy_from(Driver& peer, Region source, Region destination, std::int64_t bytes) override;

 protected:
  const SharedStream& stream() const { return stream_; }

  /// Launches a kernel whose arguments have been listed.
  virtual void start(const Dispatch& dispatch, Object function, unsigned group_size, const void** arguments);

 private:
  const Api& api() const { return stream_->api(); }

  SharedStream stream_;
  Compiler compiler_;
  DriverInfo info_;
};

}  // namespace treadle::gpu::cuda_like
