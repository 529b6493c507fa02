#include "backends/gpu/hip/hip_driver.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "backends/gpu/cuda_like/stream_driver.h"
#include "backends/gpu/hip/api.h"
#include "base/fail.h"

namespace treadle::gpu {
namespace hip {
namespace {

/// HIP 5.6. In 5.2, a module's kernel runs at once during a capture, and the graph lacks it.
constexpr int kFirstVersionThatCaptures = 50'600'000;

/// Those with the instruction v_dot4_i32_i8, by the start of their names. gfx11 has another in its place.
constexpr std::string_view kWithByteDots[] = {"gfx906", "gfx908",  "gfx90a",  "gfx94",
                                              "gfx95",  "gfx1011", "gfx1012", "gfx103"};

class HipChip final : public cuda_like::Chip {
 public:
  explicit HipChip(int index) : Chip(hip::api(), index) {}

  Status enter(int& previous) const override {
    const Status status = hip::api().current_device(&previous);
    return status != cuda_like::kSuccess || previous == device ? status : hip::api().choose_device(device);
  }

  void leave(int previous) const override {
    if (previous != device) hip::api().choose_device(previous);
  }

  Status enable_peer(const Chip& peer) const override { return hip::api().enable_peer(peer.device, 0); }

  Status copy_from(const Chip& peer, Pointer source, Pointer destination, Size bytes, Object stream) const override {
    return hip::api().copy_between(destination, device, source, peer.device, bytes, stream);
  }
};

int count_devices() {
  // Starting the runtime loads an LLVM, which is slow, and may clash with that of an OpenCL driver.
  if (std::error_code error;
      !std::filesystem::exists("/dev/kfd", error) && !std::filesystem::exists("/dev/dxg", error)) {
    fail<DeviceError>("there is no /dev/kfd, so no AMD GPU has a driver");
  }
  const int count = cuda_like::count_devices(api());
  // A device is of no use without a compiler.
  load_hiprtc();
  return count;
}

std::unique_ptr<Driver> open(int index) {
  auto chip = std::make_unique<HipChip>(index);
  const std::string architecture = api().ask("describe a device", api().properties, chip->device).architecture;
  const bool captures = api().ask("tell its version", api().version) >= kFirstVersionThatCaptures;
  DriverInfo info{.name = fmt::format("hip:{}", index),
                  .description = architecture,
                  .target = target_for(architecture),
                  .captures = captures ? "HIP graphs" : ""};
  info.target.compute_units = chip->attribute(kComputeUnits);
  info.target.shared_bytes = chip->attribute(kSharedBytes);
  return std::make_unique<cuda_like::StreamDriver>(std::move(chip), compiler_for(architecture), std::move(info));
}

}  // namespace

Target target_for(std::string_view architecture) {
  const auto is = [&](std::string_view start) { return architecture.starts_with(start); };
  return {.language = Language::hip,
          .shared_bytes = 64 << 10,
          // From gfx10 on, the compiler makes waves of 32.
          .lanes = is("gfx1") ? 32 : 64,
          .subgroups = true,
          .byte_dots = std::ranges::any_of(kWithByteDots, is),
          .matrix_cores = is("gfx90a")};
}

cuda_like::Compiler compiler_for(std::string_view architecture) {
  return {load_hiprtc(), {fmt::format("--offload-arch={}", architecture), "-std=c++17", "-O3", "-ffp-contract=off"}};
}

}  // namespace hip

const Vendor kHip{"hip", hip::count_devices, hip::open};

}  // namespace treadle::gpu
