#pragma once

// The parts of the vector layer that both generic and NEON leave to the compiler.

namespace treadle::cpu_backend::TREADLE_ISA {

using NarrowU8 = std::uint8_t __attribute__((vector_size(kLanes)));
using NarrowI8 = std::int8_t __attribute__((vector_size(kLanes)));
using NarrowU16 = std::uint16_t __attribute__((vector_size(2 * kLanes)));

TREADLE_INLINE U32 load_u8(const void* source) { return __builtin_convertvector(load<NarrowU8>(source), U32); }
TREADLE_INLINE U32 load_i8(const void* source) { return __builtin_convertvector(load<NarrowI8>(source), U32); }
TREADLE_INLINE U32 load_u16(const void* source) { return __builtin_convertvector(load<NarrowU16>(source), U32); }

/// The low byte of each lane.
TREADLE_INLINE void store_u8(void* destination, U32 values) {
  store(destination, __builtin_convertvector(values, NarrowU8));
}

/// Each lane's word of a table.
TREADLE_INLINE U32 gather(const void* words, U32 indices) {
  for (int lane = 0; lane < kLanes; ++lane) {
    indices[lane] = load<std::uint32_t>(static_cast<const std::uint32_t*>(words) + indices[lane]);
  }
  return indices;
}

/// Byte i of each lane is 255 if bit i of that lane is set, or else 0.
TREADLE_INLINE U32 byte_masks(U32 bits) { return ((bits & 15) * 0x00204081 & 0x01010101) * 0xFF; }

}  // namespace treadle::cpu_backend::TREADLE_ISA
