#pragma once

// The formats of formats/basic_blocks.h, and plain i8.

#include "backends/cpu/kernels/unit.h"
#include "formats/basic_blocks.h"

namespace treadle::cpu_backend::TREADLE_ISA {

template <class Block>
TREADLE_INLINE U32 five_bit_codes(Unit<Block> unit, int index) {
  return unit.four(&Block::low, index) | (byte_masks(unit.word(&Block::high, 0) >> index) & each_byte(16));
}

template <>
struct Unpack<BlockQ4_0> : Unpacker<BlockQ4_0, Coding{.offset = 8, .max_code = 15}> {
  TREADLE_INLINE static U32 codes(Unit unit, int index) { return unit.four(&Block::codes, index); }
  TREADLE_INLINE static Group group(Unit unit, int /*index*/) { return {unit.f16(&Block::scale)}; }
};

template <>
struct Unpack<BlockQ4_1> : Unpacker<BlockQ4_1, Coding{.max_code = 15, .has_mins = true, .narrow_end = 4}> {
  TREADLE_INLINE static U32 codes(Unit unit, int index) { return unit.four(&Block::codes, index); }
  TREADLE_INLINE static Group group(Unit unit, int /*index*/) {
    return {unit.f16(&Block::scale), unit.f16(&Block::offset)};
  }
};

template <>
struct Unpack<BlockQ5_0> : Unpacker<BlockQ5_0, Coding{.offset = 16, .max_code = 31}> {
  TREADLE_INLINE static U32 codes(Unit unit, int index) { return five_bit_codes(unit, index); }
  TREADLE_INLINE static Group group(Unit unit, int /*index*/) { return {unit.f16(&Block::scale)}; }
};

template <>
struct Unpack<BlockQ5_1> : Unpacker<BlockQ5_1, Coding{.max_code = 31, .has_mins = true, .narrow_end = 4}> {
  TREADLE_INLINE static U32 codes(Unit unit, int index) { return five_bit_codes(unit, index); }
  TREADLE_INLINE static Group group(Unit unit, int /*index*/) {
    return {unit.f16(&Block::scale), unit.f16(&Block::offset)};
  }
};

template <>
struct Unpack<BlockQ8_0> : Unpacker<BlockQ8_0, Coding{.offset = kSignedBias, .max_code = kSignedCodes}> {
  TREADLE_INLINE static U32 codes(Unit unit, int index) { return from_signed(unit.word(&Block::codes, index / 4)); }
  TREADLE_INLINE static Group group(Unit unit, int /*index*/) { return {unit.f16(&Block::scale)}; }
};

struct StepOfI8 {
  static constexpr std::size_t kSize = kStep;
  std::int8_t codes[kSize];
};

template <>
struct Unpack<StepOfI8> : Unpacker<StepOfI8, Coding{.offset = kSignedBias, .max_code = kSignedCodes, .narrow_end = 0}> {
  TREADLE_INLINE static U32 codes(Unit unit, int index) { return from_signed(unit.word(&Block::codes, index / 4)); }
  TREADLE_INLINE static Group group(Unit /*unit*/, int /*index*/) { return {splat(1.0F)}; }
};

}  // namespace treadle::cpu_backend::TREADLE_ISA
