#include "backends/gpu/cuda/cuda_driver.h"

#include <optional>
#include <utility>

#include "backends/gpu/cuda/cublas.h"
#include "backends/gpu/cuda/virtual_memory.h"
#include "backends/gpu/cuda_like/stream_driver.h"
#include "base/fail.h"
#include "base/log.h"

namespace treadle::gpu {
namespace cuda {
namespace {

using cuda_like::address_of;

/// CUDA 12.3.
constexpr int kFirstToCaptureOverlap = 12030;

/// Works in the primary context, which it shares with the host program and never releases.
class CudaChip final : public cuda_like::Chip {
 public:
  explicit CudaChip(int index)
      : Chip(cuda::api(), index), context_(api.ask("make a context", cuda::api().retain_context, device)) {}

  Status enter(int& /*previous*/) const override { return cuda::api().push_context(context_); }

  void leave(int /*previous*/) const override {
    Object ours = nullptr;
    cuda::api().pop_context(&ours);
  }

  Status enable_peer(const Chip& peer) const override { return cuda::api().enable_peer(context_of(peer), 0); }

  Status copy_from(const Chip& peer, Pointer source, Pointer destination, Size bytes, Object stream) const override {
    return cuda::api().copy_between(destination, context_, source, context_of(peer), bytes, stream);
  }

 private:
  static Object context_of(const Chip& chip) { return static_cast<const CudaChip&>(chip).context_; }

  Object context_;
};

class CudaDriver final : public cuda_like::StreamDriver {
 public:
  CudaDriver(std::unique_ptr<CudaChip> chip, cuda_like::Compiler compiler, DriverInfo info,
             const std::optional<BlasApi>& blas)
      : StreamDriver(std::move(chip), std::move(compiler), std::move(info)), blas_(blas) {}

  std::unique_ptr<VirtualMemory> reserve(std::int64_t bytes) override {
    return stream()->chip().attribute(kHasVirtualMemory) != 0 ? reserve_range(cuda::api(), stream(), bytes) : nullptr;
  }

  void prepare_blas() override {
    if (!cublas_) cublas_.emplace(blas_.value(), stream());
  }

  void multiply(const Gemm& gemm, Region left, Region right, Region result) override {
    cublas_.value().multiply(gemm, address_of(left), address_of(right), address_of(result));
  }

 private:
  void start(const Dispatch& dispatch, Object function, unsigned group_size, const void** arguments) override {
    if (!dispatch.overlaps) return StreamDriver::start(dispatch, function, group_size, arguments);
    LaunchOption early{kStartsEarly, {1}};
    const LaunchShape shape{
        static_cast<unsigned>(dispatch.groups), {1, 1}, group_size, {1, 1}, 0, stream()->handle(), &early, 1};
    stream()->call("launch a kernel", cuda::api().launch_with, &shape, function, arguments, nullptr);
  }

  std::optional<BlasApi> blas_;
  std::optional<Cublas> cublas_;
};

/// The major version of the newest toolkit that the driver serves.
int driver_toolkit() {
  const int toolkit = api().ask("tell its version", api().version) / 1000;
  if (toolkit < kOldestToolkit) fail<DeviceError>("its driver is for CUDA {}; {} is needed", toolkit, kOldestToolkit);
  return toolkit;
}

/// CUDA 13 dropped the chips before sm_75.
int newest_toolkit_for(int capability) { return capability < 75 ? kOldestToolkit : driver_toolkit(); }

std::optional<BlasApi> find_cublas(int newest_toolkit) {
  try {
    return load_cublas(newest_toolkit);
  } catch (const DeviceError& error) {
    log(LogLevel::debug, "float products do without cuBLAS: {}", error.what());
    return std::nullopt;
  }
}

int capability_of(int device) {
  const auto part = [&](int name) { return api().ask("describe a device", api().attribute, name, device); };
  return 10 * part(kMajor) + part(kMinor);
}

int count_devices() {
  const int count = cuda_like::count_devices(api());
  // A device is of no use without a compiler.
  load_nvrtc(driver_toolkit());
  return count;
}

std::unique_ptr<Driver> open(int index) {
  auto chip = std::make_unique<CudaChip>(index);
  const int capability = capability_of(chip->device);
  const int toolkit = newest_toolkit_for(capability);
  const std::optional<BlasApi> blas = find_cublas(toolkit);
  DriverInfo info{.name = fmt::format("cuda:{}", index),
                  .description = fmt::format("sm_{}", capability),
                  .target = target_for(capability),
                  .captures = "CUDA graphs"};
  info.target.compute_units = chip->attribute(kComputeUnits);
  info.target.shared_bytes = chip->attribute(kSharedBytes);
  info.target.blas = blas.has_value();
  if (api().ask("tell its version", api().version) < kFirstToCaptureOverlap) info.target.overlaps = false;
  return std::make_unique<CudaDriver>(std::move(chip), compiler_for(capability, toolkit), std::move(info), blas);
}

}  // namespace

Target target_for(int capability) {
  return {.language = Language::cuda,
          .shared_bytes = 48 << 10,
          .lanes = 32,
          .subgroups = true,
          .byte_dots = capability >= 61,
          .matrix_cores = capability >= 80,
          .overlaps = capability >= 90};
}

cuda_like::Compiler compiler_for(int capability, int newest_toolkit) {
  // Warning 177, of a function that is not used, would bury the errors in a log.
  return {load_nvrtc(newest_toolkit),
          {fmt::format("--gpu-architecture=sm_{}", capability), "--std=c++17", "--fmad=false", "--ptxas-options=-v",
           "--diag-suppress=177"}};
}

}  // namespace cuda

const Vendor kCuda{"cuda", cuda::count_devices, cuda::open};

}  // namespace treadle::gpu
