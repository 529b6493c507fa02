#pragma once

#include <cstdint>

namespace treadle {

using TokenId = std::int32_t;

}  // namespace treadle
