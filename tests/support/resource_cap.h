#pragma once

#include <sys/resource.h>

#include <cstdint>

namespace treadle::test {

/// While it lives, the process may take only so much more memory and processor time. Past the first an allocation
/// fails, and past the second SIGXCPU ends the process. tests/resource_cap.py does the same for pytest.
///
/// Memory is what is private and writable, touched or not: the heap, Pages and thread stacks, but neither mapped files
/// nor what malloc only reserves. A sanitizer's build has no cap on memory, and ten times the time.
class ResourceCap {
 public:
  /// The time is no test of speed: only a blow-up meets it. It ends on the next whole second.
  explicit ResourceCap(std::int64_t bytes = usual_bytes(), std::int64_t seconds = 120);
  ResourceCap(const ResourceCap&) = delete;
  ResourceCap& operator=(const ResourceCap&) = delete;
  ~ResourceCap();

  /// 512 MiB, and a stack for a new thread on each core.
  static std::int64_t usual_bytes();

  /// False under a sanitizer, and under qemu, which ignores the request.
  bool caps_memory() const { return caps_memory_; }

 private:
  rlimit outer_memory_{};
  rlimit outer_time_{};
  bool caps_memory_ = false;
};

}  // namespace treadle::test
