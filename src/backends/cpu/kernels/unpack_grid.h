#pragma once

// The formats of formats/grid_blocks.h. Each four weights are a word gathered from the format's grid.

#include "backends/cpu/kernels/unit.h"
#include "formats/codebooks.h"
#include "formats/grid_blocks.h"

namespace treadle::cpu_backend::TREADLE_ISA {

/// offset + magnitudes, with byte i negated where bit i of `signs` is set.
TREADLE_INLINE U32 signed_codes(U32 magnitudes, U32 signs, int offset) {
  const U32 negative = byte_masks(signs);
  return as<U32>(as<U8>(magnitudes ^ negative) + (as<U8>(splat(each_byte(offset))) - as<U8>(negative)));
}

/// The signs of weights `index` to `index` + 3, of eight that store `seven` signs and have an even number of negatives.
TREADLE_INLINE U32 even_signs(U32 seven, int index) {
  if (index % 8 == 0) return seven;
  U32 parity = seven ^ seven >> 4;
  parity ^= parity >> 2;
  parity ^= parity >> 1;
  return seven >> 4 | parity << 3;
}

/// The half that holds weight `index` of an entry of eight.
TREADLE_INLINE U32 half_entry(const void* grid, U32 entries, int index) {
  return gather(static_cast<const std::byte*>(grid) + index % 8, entries + entries);
}

#if defined(TREADLE_PERMUTES_TABLES)

TREADLE_INLINE U32 iq3_xxs_entries(U32 indices) {
  return permute_table<16>([](std::int64_t i) TREADLE_INLINE_LAMBDA { return load<U32>(kIq3XxsGrid[16 * i]); },
                           indices);
}

TREADLE_INLINE U32 iq3_s_entries(U32 low, U32 high) {
  // The magnitudes fit four bits, so the grid's two halves can share one table.
  const auto both = [](std::int64_t i) TREADLE_INLINE_LAMBDA {
    return load<U32>(kIq3SGrid[16 * i]) | load<U32>(kIq3SGrid[256 + 16 * i]) << 4;
  };
  const U32 entries = permute_table<16>(both, low);
  return (high != 0 ? entries >> 4 : entries) & each_byte(15);
}

#else

TREADLE_INLINE U32 iq3_xxs_entries(U32 indices) { return gather(kIq3XxsGrid, indices); }
TREADLE_INLINE U32 iq3_s_entries(U32 low, U32 high) { return gather(kIq3SGrid, low | high << 8); }

#endif

/// scale * (2 small + 1) * factor
TREADLE_INLINE Group<false> odd_scale(F32 scale, U32 small, float factor) {
  return {scale * factor * to_floats(small + small + 1)};
}

/// (8 times each of -1, 0 or 1) + 9, and then 1 more or, where `negative` is 1, 1 less.
TREADLE_INLINE U32 shifted_ternary(U32 entries, int index, U32 negative) {
  const U32 ternary = as<U32>(as<U8>(half_entry(kIq1Grid, entries, index)) + 1);
  return (ternary << 3) + ((negative - 1) & each_byte(2));
}

template <>
struct Unpack<BlockIQ2_XXS> : Unpacker<BlockIQ2_XXS, Coding{.offset = 43, .max_code = 86, .unrolled = false}> {
  TREADLE_INLINE static U32 codes(Unit unit, int index) {
    const int group_bit = index / 32 * 64;
    const int vector = index % 32 / 8;
    return signed_codes(half_entry(kIq2XxsGrid, unit.bits_at(&Block::groups, group_bit + 8 * vector, 8), index),
                        even_signs(unit.bits_at(&Block::groups, group_bit + 32 + 7 * vector, 7), index), 43);
  }

  TREADLE_INLINE static Group group(Unit unit, int index) {
    return odd_scale(unit.f16(&Block::scale), unit.bits_at(&Block::groups, 64 * index + 60, 4), 0.125F);
  }
};

template <>
struct Unpack<BlockIQ2_XS>
    : Unpacker<BlockIQ2_XS, Coding{.offset = 43, .max_code = 86, .groups = 2, .unrolled = false}> {
  TREADLE_INLINE static U32 codes(Unit unit, int index) {
    const int first = index / 8 * 16;
    return signed_codes(half_entry(kIq2XsGrid, unit.bits_at(&Block::vectors, first, 9), index),
                        even_signs(unit.bits_at(&Block::vectors, first + 9, 7), index), 43);
  }

  TREADLE_INLINE static Group group(Unit unit, int index) {
    return odd_scale(unit.f16(&Block::scale), unit.one(&Block::group_scales, index), 0.125F);
  }
};

template <>
struct Unpack<BlockIQ2_S> : Unpacker<BlockIQ2_S, Coding{.offset = 43, .max_code = 86, .groups = 2, .unrolled = false}> {
  TREADLE_INLINE static U32 codes(Unit unit, int index) {
    const int vector = index / 8;
    const U32 entries = unit.bits_at(&Block::indices_low, 8 * vector, 8) | unit.one(&Block::indices_high, vector) << 8;
    return signed_codes(half_entry(kIq2SGrid, entries, index), unit.word(&Block::signs, index / 32) >> index % 32, 43);
  }

  TREADLE_INLINE static Group group(Unit unit, int index) {
    return odd_scale(unit.f16(&Block::scale), unit.one(&Block::group_scales, index), 0.125F);
  }
};

template <>
struct Unpack<BlockIQ3_XXS> : Unpacker<BlockIQ3_XXS, Coding{.offset = 62, .max_code = 124, .unrolled = false}> {
  TREADLE_INLINE static U32 codes(Unit unit, int index) {
    const U32 seven = unit.bits_at(&Block::groups, index / 32 * 32 + index % 32 / 8 * 7, 7);
    return signed_codes(iq3_xxs_entries(unit.bits_at(&Block::indices, 2 * index, 8)), even_signs(seven, index), 62);
  }

  TREADLE_INLINE static Group group(Unit unit, int index) {
    return odd_scale(unit.f16(&Block::scale), unit.bits_at(&Block::groups, 32 * index + 28, 4), 0.25F);
  }
};

template <>
struct Unpack<BlockIQ3_S> : Unpacker<BlockIQ3_S, Coding{.offset = 16, .max_code = 31}> {
  TREADLE_INLINE static U32 codes(Unit unit, int index) {
    const U32 entries =
        iq3_s_entries(unit.bits_at(&Block::indices_low, 2 * index, 8), unit.one(&Block::indices_high, index / 4));
    // For an odd m below 16, 16 - m is 16 + m with bits 1 to 4 flipped.
    return (entries | each_byte(16)) ^ (byte_masks(unit.word(&Block::signs, index / 32) >> index % 32) & each_byte(30));
  }

  TREADLE_INLINE static Group group(Unit unit, int index) {
    return odd_scale(unit.f16(&Block::scale), unit.one(&Block::group_scales, index), 1.0F);
  }
};

template <>
struct Unpack<BlockIQ1_S> : Unpacker<BlockIQ1_S, Coding{.offset = 9, .max_code = 18, .unrolled = false}> {
  TREADLE_INLINE static U32 codes(Unit unit, int index) {
    const int group_bit = index / 32 * 16;
    const U32 high = unit.bits_at(&Block::groups, group_bit + index % 32 / 8 * 3, 3);
    const U32 entries = unit.bits_at(&Block::indices_low, index / 8 * 8, 8) | high << 8;
    return shifted_ternary(entries, index, unit.bits_at(&Block::groups, group_bit + 15, 1));
  }

  TREADLE_INLINE static Group group(Unit unit, int index) {
    return odd_scale(unit.f16(&Block::scale), unit.bits_at(&Block::groups, 16 * index + 12, 3), 0.125F);
  }
};

template <>
struct Unpack<BlockIQ1_M>
    : Unpacker<BlockIQ1_M, Coding{.offset = 9, .max_code = 18, .groups = 2, .unrolled = false, .narrow_end = 0}> {
  TREADLE_INLINE static U32 codes(Unit unit, int index) {
    const U32 vector = unit.one(&Block::vectors, index / 8);
    const U32 entries = unit.bits_at(&Block::indices_low, index / 8 * 8, 8) | (vector & 7) << 8;
    return shifted_ternary(entries, index, vector >> 3);
  }

  TREADLE_INLINE static Group group(Unit unit, int index) {
    U32 scale{};
    TREADLE_UNROLL
    for (int part = 0; part < 4; ++part) scale |= unit.bits_at(&Block::scales, 16 * part + 12, 4) << (4 * part);
    return odd_scale(decode_f16(scale), unit.bits_at(&Block::scales, index / 4 * 16 + index % 4 * 3, 3), 0.125F);
  }
};

}  // namespace treadle::cpu_backend::TREADLE_ISA
