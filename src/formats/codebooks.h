#pragma once

#include <cstdint>

// The constant tables of the block formats, defined by scripts/generate-codebooks. They are plain arrays with one byte
// per weight, aligned to 64 bytes, so that kernels can gather whole entries.

namespace treadle {

/// Magnitudes 8, 25 and 43.
alignas(64) extern const std::uint8_t kIq2XxsGrid[256][8];
alignas(64) extern const std::uint8_t kIq2XsGrid[512][8];
alignas(64) extern const std::uint8_t kIq2SGrid[1024][8];

/// Magnitudes from 4 to 62.
alignas(64) extern const std::uint8_t kIq3XxsGrid[256][4];

/// Odd magnitudes from 1 to 15.
alignas(64) extern const std::uint8_t kIq3SGrid[512][4];

/// -1, 0 and 1, for both IQ1_S and IQ1_M.
alignas(64) extern const std::int8_t kIq1Grid[2048][8];

/// Seven sign bits, with an eighth that makes the number of set bits even.
alignas(64) extern const std::uint8_t kEvenSigns[128];

/// Ascending from -127 to 113, for both IQ4_NL and IQ4_XS.
alignas(64) extern const std::int8_t kIq4Values[16];

/// Eight magnitudes ascending from 0 to 12, then their negatives.
alignas(64) extern const std::int8_t kMxfp4Values[16];

}  // namespace treadle
