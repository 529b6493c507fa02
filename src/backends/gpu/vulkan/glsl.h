#pragma once

// The dialect as GLSL, which has no pointers. A file that Vulkan compiles keeps to these rules:
//
// - A condition is a bool, a conversion that can lose anything is written out, and an initialiser lists every member.
// - A pointer to an item's own struct or number is only ever a parameter. It becomes an `inout` one, or a copy if
// const.
// - A LOCAL pointer is a parameter that points to a struct, which has that same name throughout the file.
// - The macros of kConstants are not tested by #if, and size no member of a struct.
//
// A file of vulkan/kernels/ stands in for the one of that name in kernels/.

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "backends/gpu/source.h"

namespace treadle::gpu::vulkan {

/// A macro whose value is left open until a pipeline is made, so that one shader serves many variants.
struct Constant {
  std::string_view type;
  std::string_view name;
};

/// In the order of their ids.
inline constexpr std::array<Constant, 10> kConstants = {{{"int", "KERNEL_NUMBER"},
                                                         {"bool", "HAS_SUBGROUPS"},
                                                         {"bool", "USES_BYTE_DOTS"},
                                                         {"bool", "CUTS_LOOPS"},
                                                         {"bool", "IS_ALIGNED"},
                                                         {"int", "TOKENS"},
                                                         {"int", "RESIDENT_GROUPS"},
                                                         {"int", "CACHE"},
                                                         {"int", "SUMMING"},
                                                         {"int", "FORM"}}};

/// Past the last for any other macro.
inline std::size_t id_of_constant(std::string_view name) {
  return std::ranges::find(kConstants, name, &Constant::name) - kConstants.begin();
}

struct Glsl {
  std::string text;
  /// By KERNEL_NUMBER.
  std::vector<std::string> kernels;
};

/// The variant without the macros that are constants, which is all that tells shaders apart.
inline Variant without_constants(Variant variant) {
  std::erase_if(variant.defines, [](const Define& define) { return id_of_constant(define.name) < kConstants.size(); });
  return variant;
}

/// A whole compute shader.
Glsl to_glsl(const Variant& variant);

}  // namespace treadle::gpu::vulkan
