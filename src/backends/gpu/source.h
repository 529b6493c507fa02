#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "backends/gpu/target.h"

namespace treadle::gpu {

/// A macro that a kernel's source is compiled with.
struct Define {
  Define(std::string_view macro, std::string_view text) : name(macro), value(text) {}
  Define(std::string_view macro, std::int64_t number) : name(macro), value(std::to_string(number)) {}

  std::string name;
  std::string value;
};

/// One compilation of a file of kernels/. Each takes a device a good part of a second, so sizes and strides are never
/// macros, and a type is one only where speed needs that.
struct Variant {
  static constexpr int kGroupSize = 256;

  std::string_view file;
  std::vector<Define> defines{};
  /// A multiple of 64, up to kGroupSize, which is all that some devices allow.
  int group_size = kGroupSize;
};

/// Such as "copy.cl GROUP_SIZE=256".
std::string to_string(const Variant& variant);

/// The whole text for the target's compiler: the macros, the dialect, and the file with all that it includes.
std::string assemble(const Variant& variant, const Target& target);

}  // namespace treadle::gpu
