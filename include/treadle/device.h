#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace treadle {

/// A place where tensors live and ops run. Devices last as long as the process.
class Device;

struct DeviceOptions {
  /// CPU threads. 0 takes the least of the physical cores, the affinity mask and the cgroup quota.
  int threads = 0;
  /// The CPU's instruction set: "generic", "avx2", "avx512" or "neon". Empty takes the best that the CPU has.
  std::string isa;
};

struct DeviceInfo {
  std::string name;
  std::string description;
  std::int64_t memory_bytes = 0;
  /// What can be allocated now without swapping.
  std::int64_t free_bytes = 0;
  std::vector<std::string> features;
};

/// The CPU with default options.
Device& cpu();

/// "cpu", "reference", or a back end and an index, such as "opencl:0". Equal arguments give the same device. Throws
/// DeviceError, listing what there is.
Device& open_device(std::string_view name, const DeviceOptions& options = {});

/// The names that open_device takes on this machine.
std::vector<std::string> device_names();

/// A line for each back end that has no device on this machine, which says why.
std::vector<std::string> absent_back_ends();

/// The instruction sets that this build can run on this machine, best first.
std::vector<std::string> cpu_instruction_sets();

DeviceInfo describe(const Device& device);  ///< as it is now

}  // namespace treadle
