#pragma once

// The headers of this folder are read both by the host's compiler and by the device's, so they hold only plain structs
// and enums, over these types.

#include <cstdint>

namespace treadle::gpu {

using i32 = std::int32_t;
using u32 = std::uint32_t;
using i64 = std::int64_t;
using u64 = std::uint64_t;

}  // namespace treadle::gpu
