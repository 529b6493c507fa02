#pragma once

// The formats of formats/k_blocks.h.

#include "backends/cpu/kernels/unit.h"
#include "formats/k_blocks.h"

namespace treadle::cpu_backend::TREADLE_ISA {

template <>
struct Unpack<BlockQ2_K>
    : Unpacker<BlockQ2_K, Coding{.max_code = 3, .groups = 2, .has_mins = true, .narrow_begin = 80, .narrow_end = 84}> {
  TREADLE_INLINE static U32 codes(Unit unit, int index) { return unit.four(&Block::codes, index); }

  TREADLE_INLINE static Group group(Unit unit, int index) {
    return {unit.f16(&Block::scale) * to_floats(unit.bits_at(&Block::groups, 8 * index, 4)),
            -unit.f16(&Block::min_scale) * to_floats(unit.bits_at(&Block::groups, 8 * index + 4, 4))};
  }
};

template <>
struct Unpack<BlockQ3_K>
    : Unpacker<BlockQ3_K, Coding{.offset = 4, .max_code = 7, .groups = 2, .narrow_begin = 108, .narrow_end = 110}> {
  TREADLE_INLINE static U32 codes(Unit unit, int index) {
    return unit.four(&Block::low, index) | unit.four(&Block::high, index, 2);
  }

  TREADLE_INLINE static Group group(Unit unit, int index) {
    const int first = index / 4 * 4;
    const U32 scales = unit.four(&Block::group_scales_low, first) | unit.four(&Block::group_scales_high, first, 4);
    return {unit.f16(&Block::scale) * to_floats(signed_byte(as<U32>(as<U8>(scales) - 32), index % 4))};
  }
};

template <class Block>
TREADLE_INLINE Group<true> scale_and_min(Unit<Block> unit, int index) {
  const auto small_integer = [&](int which) TREADLE_INLINE_LAMBDA {
    const U32 first = unit.word(&Block::groups, which);
    if (index < 4) return to_floats(bits(first, 8 * index, 6));
    const U32 last = (unit.word(&Block::groups, 2) >> (4 * which) & each_byte(0x0F)) | (first >> 2 & each_byte(0x30));
    return to_floats(bits(last, 8 * (index - 4), 8));
  };
  return {unit.f16(&Block::scale) * small_integer(0), -unit.f16(&Block::min_scale) * small_integer(1)};
}

template <>
struct Unpack<BlockQ4_K> : Unpacker<BlockQ4_K, Coding{.max_code = 15, .has_mins = true, .narrow_end = 4}> {
  TREADLE_INLINE static U32 codes(Unit unit, int index) { return unit.four(&Block::codes, index); }
  TREADLE_INLINE static Group group(Unit unit, int index) { return scale_and_min(unit, index); }
};

template <>
struct Unpack<BlockQ5_K> : Unpacker<BlockQ5_K, Coding{.max_code = 31, .has_mins = true, .narrow_end = 4}> {
  TREADLE_INLINE static U32 codes(Unit unit, int index) {
    return unit.four(&Block::low, index) | unit.four(&Block::high, index, 4);
  }

  TREADLE_INLINE static Group group(Unit unit, int index) { return scale_and_min(unit, index); }
};

template <>
struct Unpack<BlockQ6_K>
    : Unpacker<BlockQ6_K, Coding{.offset = 32, .max_code = 63, .groups = 2, .narrow_begin = 208, .narrow_end = 210}> {
  TREADLE_INLINE static U32 codes(Unit unit, int index) {
    return unit.four(&Block::low, index) | unit.four(&Block::high, index, 4);
  }

  TREADLE_INLINE static Group group(Unit unit, int index) {
    return {unit.f16(&Block::scale) * to_floats(signed_byte(unit.word(&Block::group_scales, index / 4), index % 4))};
  }
};

}  // namespace treadle::cpu_backend::TREADLE_ISA
