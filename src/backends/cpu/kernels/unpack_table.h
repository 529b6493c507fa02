#pragma once

// The formats of formats/table_blocks.h.

#include "backends/cpu/kernels/unit.h"
#include "formats/codebooks.h"
#include "formats/table_blocks.h"

namespace treadle::cpu_backend::TREADLE_ISA {

/// A table's signed entries plus `offset`. The sum is made once, outside the loop that this is inlined into.
TREADLE_INLINE U32 offset_entries(const std::int8_t* table, std::uint8_t offset, U32 indices) {
  using Table = std::uint8_t __attribute__((vector_size(16)));
  const Table entries = load<Table>(table) + offset;
  return look_up(&entries, indices);
}

template <>
struct Unpack<BlockIQ4_NL> : Unpacker<BlockIQ4_NL, Coding{.offset = kSignedBias, .max_code = kSignedCodes}> {
  TREADLE_INLINE static U32 codes(Unit unit, int index) {
    return offset_entries(kIq4Values, kSignedBias, unit.four(&Block::codes, index));
  }

  TREADLE_INLINE static Group group(Unit unit, int /*index*/) { return {unit.f16(&Block::scale)}; }
};

template <>
struct Unpack<BlockIQ4_XS>
    : Unpacker<BlockIQ4_XS, Coding{.offset = kSignedBias, .max_code = kSignedCodes, .narrow_end = 4}> {
  TREADLE_INLINE static U32 codes(Unit unit, int index) {
    return offset_entries(kIq4Values, kSignedBias, unit.four(&Block::codes, index));
  }

  TREADLE_INLINE static Group group(Unit unit, int index) {
    const U32 high = bits(unit.u16(&Block::group_scales_high), 2 * index, 2);
    return {unit.f16(&Block::scale) * to_floats((unit.one(&Block::group_scales_low, index) | high << 4) - 32)};
  }
};

template <>
struct Unpack<BlockMXFP4>
    : Unpacker<BlockMXFP4, Coding{.offset = 12, .max_code = 24, .narrow_end = 1, .narrow_bytes = 1}> {
  TREADLE_INLINE static U32 codes(Unit unit, int index) {
    return offset_entries(kMxfp4Values, 12, unit.four(&Block::codes, index));
  }

  TREADLE_INLINE static Group group(Unit unit, int /*index*/) {
    // The two smallest scales are subnormal.
    const U32 exponent = unit.u8(&Block::exponent);
    return {as<F32>(as<I32>(exponent) < 2 ? (exponent + 1) << 21 : (exponent - 1) << 23)};
  }
};

}  // namespace treadle::cpu_backend::TREADLE_ISA
