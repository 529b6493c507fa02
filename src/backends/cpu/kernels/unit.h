#pragma once

// What an unpacker is made of. It decodes one block as scalar code would, but each value is a vector with a lane for
// each row of the panel.

#include "backends/cpu/kernels/quantized_step.h"
#include "formats/bit_fields.h"

namespace treadle::cpu_backend::TREADLE_ISA {

constexpr std::uint32_t each_byte(std::uint32_t value) { return value * 0x01010101; }

/// `count` bits from bit `first` on.
TREADLE_INLINE U32 bits(U32 words, int first, int count) {
  return first + count == 32 ? words >> first : words >> first & ((1U << count) - 1);
}

TREADLE_INLINE U32 signed_byte(U32 words, int byte) { return as<U32>(as<I32>(words << (24 - 8 * byte)) >> 24); }

/// One Block of each row of a panel.
template <class Block>
class Unit {
 public:
  TREADLE_INLINE explicit Unit(const std::byte* data) : data_(data) {}

  // The narrow fields.
  TREADLE_INLINE F32 f16(std::uint16_t Block::* member) const { return load_f16(field(member, 0)); }
  TREADLE_INLINE U32 u8(std::uint8_t Block::* member) const { return load_u8(field(member, 0)); }

  template <class Member>
  TREADLE_INLINE U32 u16(Member Block::* member) const {
    return load_u16(field(member, 0));
  }

  /// The 32-bit word `index` of a member.
  template <class Member>
  TREADLE_INLINE U32 word(Member Block::* member, std::int64_t index) const {
    return load<U32>(field(member, 4 * index));
  }

  /// `count` bits of a member that lie within one word.
  template <class Member>
  TREADLE_INLINE U32 bits_at(Member Block::* member, unsigned first, int count) const {
    return bits(word(member, first / 32), static_cast<int>(first % 32), count);
  }

  template <std::size_t kBits, std::size_t kCount, std::size_t kRun>
  TREADLE_INLINE U32 one(BitFields<kBits, kCount, kRun> Block::* member, int index) const {
    return bits_at(member, first_bit<kBits, kRun>(index), kBits);
  }

  /// Fields `index` to `index` + 3, each from bit `to` up of a byte of its own.
  template <std::size_t kBits, std::size_t kCount, std::size_t kRun>
  TREADLE_INLINE U32 four(BitFields<kBits, kCount, kRun> Block::* member, int index, int to = 0) const {
    static_assert(kRun % 4 == 0);
    const unsigned first = first_bit<kBits, kRun>(index);
    const U32 words = word(member, first / 32);
    const int from = static_cast<int>(first % 32);
    return (from >= to ? words >> (from - to) : words << (to - from)) & each_byte(((1U << kBits) - 1) << to);
  }

 private:
  template <unsigned kBits, unsigned kRun>
  TREADLE_INLINE static unsigned first_bit(unsigned index) {
    constexpr unsigned kPerByte = 8 / kBits;
    return (index / (kRun * kPerByte) * kRun + index % kRun) * 8 + index / kRun % kPerByte * kBits;
  }

  template <class Member>
  TREADLE_INLINE const std::byte* field(Member Block::* member, std::int64_t byte) const {
    static constexpr Block kAny{};
    const std::int64_t offset = reinterpret_cast<const char*>(&(kAny.*member)) - reinterpret_cast<const char*>(&kAny);
    return data_ + (offset + byte) * kLanes;
  }

  const std::byte* data_;
};

/// The facts about a format that its unpacker states.
struct Coding {
  /// Codes lie in [0, max_code] and stand for code - offset.
  int offset = 0;
  int max_code = 0;
  /// In each step of 32 weights.
  int groups = 1;
  bool has_mins = false;
  /// False where one step is so long that unrolling a block's steps gains nothing.
  bool unrolled = true;
  /// The bytes of the block that are not packed as 32-bit words; see PanelLayout.
  int narrow_begin = 0;
  int narrow_end = 2;
  int narrow_bytes = 2;
};

/// Each block format has one, in the unpack_*.h of its family.
template <class Block>
struct Unpack;

/// An Unpack derives from this and adds
///     static U32 codes(Unit unit, int index);        weights index to index + 3 of the block
///     static Group group(Unit unit, int index);      the scale, and any min, of that group of the block
template <class BlockType, Coding kFacts>
struct Unpacker {
  using Block = BlockType;
  using Unit = TREADLE_ISA::Unit<Block>;
  using Group = TREADLE_ISA::Group<kFacts.has_mins>;
  using Tile =
      QuantizedTile<kFacts.groups, kFacts.has_mins, plan_dots(kFacts.max_code, kFacts.offset, kQuads / kFacts.groups)>;
  static constexpr Coding kCoding = kFacts;
  static_assert(kFacts.offset == 0 || kFacts.max_code <= 2 * kFacts.offset, "no weight is larger than the offset");
};

/// Signed bytes as the codes of a format whose offset is kSignedBias.
TREADLE_INLINE U32 from_signed(U32 bytes) { return bytes ^ each_byte(kSignedBias); }

}  // namespace treadle::cpu_backend::TREADLE_ISA
