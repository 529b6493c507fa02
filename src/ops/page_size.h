#pragma once

#include <cstdint>

namespace treadle {

/// The tokens in one page of a KV cache.
inline constexpr std::int64_t kPageTokens = 32;

}  // namespace treadle
