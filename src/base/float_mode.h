#pragma once

#include <cstdint>

namespace treadle {

/// While it lives, this thread rounds to nearest, keeps subnormals and traps nothing, whatever the host program has
/// set.
class StandardFloatMode {
 public:
  StandardFloatMode() : saved_(get()) { set(kStandard); }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;
  ~StandardFloatMode() { set(saved_); }

 private:
#if defined(__x86_64__)
  static constexpr std::uint64_t kStandard = 0x1F80;
  static std::uint64_t get() { return __builtin_ia32_stmxcsr(); }
  static void set(std::uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr std::uint64_t kStandard = 0;
  static std::uint64_t get() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void set(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
#error "treadle runs on x86-64 and AArch64"
#endif

  std::uint64_t saved_;
};

}  // namespace treadle
