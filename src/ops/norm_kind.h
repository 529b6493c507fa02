#pragma once

#include <cstdint>

namespace treadle::ops {

enum class NormKind : std::uint8_t { rms, layer, l2 };

}  // namespace treadle::ops
