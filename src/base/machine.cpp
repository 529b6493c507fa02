#include "base/machine.h"

#include <sched.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <set>
#include <string_view>
#include <thread>

namespace treadle {
namespace {

std::optional<std::int64_t> leading_number(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  std::int64_t value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc{}) return std::nullopt;
  return value;
}

/// The rest of the line that follows the first `label`.
std::string_view after(std::string_view text, std::string_view label) {
  const std::size_t at = text.find(label);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + label.size());
  return text.substr(0, text.find('\n'));
}

/// The path on the line of /proc/self/cgroup that lists `controller`. Version 2 is the line that lists none.
std::string_view cgroup_path(std::string_view lines, const std::string& controller) {
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
    const std::string_view rest = after(line, ":");
    const std::string controllers = fmt::format(",{},", rest.substr(0, rest.find(':')));
    if (controllers.find("," + controller + ",") != std::string::npos) return after(rest, ":");
  }
  return {};
}

}  // namespace

CpuFeatures cpu_features() {
  CpuFeatures features;
#if defined(__x86_64__)
  std::array<unsigned, 4> leaf{};
  const bool f16c = __get_cpuid(1, leaf.data(), &leaf[1], &leaf[2], &leaf[3]) != 0 && (leaf[2] & bit_F16C) != 0;
  features.avx2 = f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  features.avx512 = features.avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                    __builtin_cpu_supports("avx512vnni");
#elif defined(__aarch64__)
  features.neon_dot_product = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#endif
  return features;
}

CpuCore cpu_core() {
#if defined(__x86_64__)
  std::array<unsigned, 4> leaf{};
  if (__builtin_cpu_is("amd") && __get_cpuid(1, leaf.data(), &leaf[1], &leaf[2], &leaf[3]) != 0) {
    constexpr unsigned kZen5Family = 26;
    const unsigned family = (leaf[0] >> 8 & 0xF) + (leaf[0] >> 20 & 0xFF);
    return family >= kZen5Family ? CpuCore::zen5_or_newer : CpuCore::zen4_or_older;
  }
#endif
  return CpuCore::other;
}

std::string Machine::read(const std::string& path) const {
  std::FILE* file = std::fopen((root_ + path).c_str(), "re");
  if (file == nullptr) return {};
  std::string text(4096, '\0');  // All that is wanted comes near the top.
  text.resize(std::fread(text.data(), 1, text.size(), file));
  static_cast<void>(std::fclose(file));
  return text;
}

template <class Limit>
std::optional<std::int64_t> Machine::tightest(const std::string& controller, Limit limit) const {
  const std::string lines = read("/proc/self/cgroup");
  std::optional<std::int64_t> least;
  for (const std::string& mount : {std::string(), controller}) {
    // A container may see its own group at the top of the mount, which the walk upwards also reaches.
    for (std::string_view path = cgroup_path(lines, mount);; path = path.substr(0, path.rfind('/'))) {
      const std::optional<std::int64_t> found = limit(fmt::format("/sys/fs/cgroup/{}{}/", mount, path));
      if (found && (!least || *found < *least)) least = found;
      if (path.find('/') == std::string_view::npos) break;
    }
  }
  return least;
}

std::optional<std::int64_t> Machine::cpu_quota() const {
  return tightest("cpu", [&](const std::string& folder) -> std::optional<std::int64_t> {
    std::string both = read(folder + "cpu.max");
    if (both.empty()) {
      const std::string quota = read(folder + "cpu.cfs_quota_us");
      both = quota.substr(0, quota.find('\n')) + " " + read(folder + "cpu.cfs_period_us");
    }
    const std::int64_t quota = leading_number(both.substr(0, both.find(' '))).value_or(0);
    const std::int64_t period = leading_number(after(both, " ")).value_or(0);
    if (quota <= 0 || period <= 0) return std::nullopt;
    return quota / period;
  });
}

std::optional<std::int64_t> Machine::memory_limit(const std::string& folder) const {
  return leading_number(read(folder + "memory.max") + read(folder + "memory.limit_in_bytes"));
}

int Machine::physical_cores() const {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return static_cast<int>(std::thread::hardware_concurrency());
  std::set<std::string> cores;
  for (int id = 0; id < CPU_SETSIZE; ++id) {
    if (!CPU_ISSET(id, &allowed)) continue;
    const std::string siblings = read(fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", id));
    cores.insert(siblings.empty() ? std::to_string(id) : siblings);
  }
  return static_cast<int>(cores.size());
}

std::string Machine::cpu_name() const {
  const std::string lines = read("/proc/cpuinfo");
  const std::string_view name = after(after(lines, "model name"), ": ");
  return name.empty() ? "CPU" : std::string(name);
}

int Machine::default_threads() const {
  const std::int64_t cores = physical_cores();
  return static_cast<int>(std::max<std::int64_t>(1, std::min(cores, cpu_quota().value_or(cores))));
}

std::int64_t Machine::memory_bytes() const {
  const std::int64_t total = leading_number(after(read("/proc/meminfo"), "MemTotal:")).value_or(0) * 1024;
  const auto limit = tightest("memory", [&](const std::string& folder) { return memory_limit(folder); });
  return std::min(total, limit.value_or(total));
}

std::int64_t Machine::free_bytes() const {
  const std::int64_t available = leading_number(after(read("/proc/meminfo"), "MemAvailable:")).value_or(0) * 1024;
  const std::optional<std::int64_t> room =
      tightest("memory", [&](const std::string& folder) -> std::optional<std::int64_t> {
        const std::optional<std::int64_t> limit = memory_limit(folder);
        if (!limit) return std::nullopt;
        // Cached files count against the limit too, but make way.
        const std::string usage = "\n" + read(folder + "memory.stat");
        const std::int64_t used =
            leading_number(after(usage, "\nanon ")).value_or(leading_number(after(usage, "\ntotal_rss ")).value_or(0));
        return std::max<std::int64_t>(*limit - used, 0);
      });
  return std::min(available, room.value_or(available));
}

}  // namespace treadle
