#include "support/resource_cap.h"

#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <fstream>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>

#ifdef __has_feature
#define TREADLE_HAS_FEATURE(feature) __has_feature(feature)
#else
#define TREADLE_HAS_FEATURE(feature) 0
#endif

namespace treadle::test {
namespace {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || TREADLE_HAS_FEATURE(address_sanitizer) || \
    TREADLE_HAS_FEATURE(thread_sanitizer)
constexpr bool kIsSanitized = true;
#else
constexpr bool kIsSanitized = false;
#endif

/// What the kernel holds against RLIMIT_DATA.
std::int64_t data_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (std::int64_t kilobytes = 0; word == "VmData:" && status >> kilobytes) return kilobytes * 1024;
  }
  throw std::runtime_error("/proc/self/status has no VmData");
}

/// Never raises the limit. Returns whether it has taken effect.
bool lower(int resource, const rlimit& outer, rlim_t most) {
  rlimit limit{std::min(most, outer.rlim_cur), outer.rlim_max};
  if (::setrlimit(resource, &limit) != 0) throw std::system_error(errno, std::generic_category(), "setrlimit");
  ::getrlimit(resource, &limit);
  return limit.rlim_cur <= most;
}

}  // namespace

ResourceCap::ResourceCap(std::int64_t bytes, std::int64_t seconds) {
  ::getrlimit(RLIMIT_DATA, &outer_memory_);
  ::getrlimit(RLIMIT_CPU, &outer_time_);
  caps_memory_ = !kIsSanitized && lower(RLIMIT_DATA, outer_memory_, data_bytes() + bytes);
  lower(RLIMIT_CPU, outer_time_, std::clock() / CLOCKS_PER_SEC + 1 + seconds * (kIsSanitized ? 10 : 1));
}

ResourceCap::~ResourceCap() {
  ::setrlimit(RLIMIT_DATA, &outer_memory_);
  ::setrlimit(RLIMIT_CPU, &outer_time_);
}

std::int64_t ResourceCap::usual_bytes() {
  pthread_attr_t defaults;
  std::size_t stack_bytes = 0;
  ::pthread_attr_init(&defaults);
  ::pthread_attr_getstacksize(&defaults, &stack_bytes);
  ::pthread_attr_destroy(&defaults);
  return (512 << 20) + static_cast<std::int64_t>(std::thread::hardware_concurrency() * stack_bytes);
}

}  // namespace treadle::test
