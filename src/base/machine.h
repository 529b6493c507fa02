#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace treadle {

struct CpuFeatures {
  /// With FMA and F16C.
  bool avx2 = false;
  /// F, BW, DQ, VL and VNNI.
  bool avx512 = false;
  bool neon_dot_product = false;
};

/// What both the CPU and the operating system support.
CpuFeatures cpu_features();

/// The kinds of core that want different tuning.
enum class CpuCore : std::uint8_t { other, zen4_or_older, zen5_or_newer };

CpuCore cpu_core();

/// The facts that Linux states in files. Tests give another `root` in place of "/".
class Machine {
 public:
  explicit Machine(std::string root = "") : root_(std::move(root)) {}

  std::string cpu_name() const;

  /// The physical cores in this thread's affinity mask, cut to the whole CPUs of the cgroup quota; at least 1.
  int default_threads() const;

  /// Both respect the cgroup's limit.
  std::int64_t memory_bytes() const;
  std::int64_t free_bytes() const;

 private:
  std::string read(const std::string& path) const;
  int physical_cores() const;
  std::optional<std::int64_t> cpu_quota() const;
  std::optional<std::int64_t> memory_limit(const std::string& folder) const;

  /// The least that `limit(folder)` finds in this process's cgroup for a controller and those above it.
  template <class Limit>
  std::optional<std::int64_t> tightest(const std::string& controller, Limit limit) const;

  std::string root_;
};

}  // namespace treadle
