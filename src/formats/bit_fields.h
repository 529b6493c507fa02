#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace treadle {

/// `Count` unsigned fields of `Bits` bits, interleaved in runs of `Run` bytes: the first `Run` fields are the lowest
/// bits of a run's bytes, the next `Run` fields the bits above those, and so on until the run is full and the next one
/// starts. So `BitFields<4, 32, 16>` has field i in the low half of byte i and field 16 + i in its high half, and a run
/// of 1 is plain little-endian order.
template <std::size_t Bits, std::size_t Count, std::size_t Run = 1>
struct BitFields {
  using Unpacked = std::array<std::uint8_t, Count>;
  static constexpr std::size_t kPerByte = 8 / Bits;
  static constexpr unsigned kMask = (1U << Bits) - 1;
  static_assert(8 % Bits == 0 && Count % (Run * kPerByte) == 0);

  std::array<std::uint8_t, Count / kPerByte> bytes;

  int operator[](std::size_t index) const {
    const unsigned byte = bytes[(index / (Run * kPerByte) * Run) + (index % Run)];
    return static_cast<int>((byte >> (index / Run % kPerByte * Bits)) & kMask);
  }

  /// Puts each field into the clear bits of its element of `fields`, from bit `shift` up.
  void unpack(Unpacked& fields, unsigned shift = 0) const {
    for_each_field([&](std::size_t index, std::size_t byte, std::size_t bit) {
      fields[index] |= static_cast<std::uint8_t>(((unsigned{bytes[byte]} >> bit) & kMask) << shift);
    });
  }

  /// Takes each field from bit `shift` up of its element of `fields`.
  static BitFields pack(const Unpacked& fields, unsigned shift = 0) {
    BitFields packed{};
    for_each_field([&](std::size_t index, std::size_t byte, std::size_t bit) {
      packed.bytes[byte] |= static_cast<std::uint8_t>(((unsigned{fields[index]} >> shift) & kMask) << bit);
    });
    return packed;
  }

 private:
  /// The innermost loop has a constant shift and consecutive bytes, which compilers vectorise.
  template <class Visit>
  static void for_each_field(Visit visit) {
    for (std::size_t start = 0; start < Count / kPerByte; start += Run) {
#pragma GCC unroll 8
      for (std::size_t layer = 0; layer < kPerByte; ++layer) {
        for (std::size_t i = 0; i < Run; ++i) visit((start * kPerByte) + (layer * Run) + i, start + i, layer * Bits);
      }
    }
  }
};

template <std::size_t Bits, std::size_t Count, std::size_t Run>
std::array<std::uint8_t, Count> unpack(const BitFields<Bits, Count, Run>& packed) {
  std::array<std::uint8_t, Count> fields{};
  packed.unpack(fields);
  return fields;
}

/// The numbers whose low bits are in `low` and whose remaining bits are in `high`.
template <std::size_t Bits, std::size_t Count, std::size_t Run, class High>
std::array<std::uint8_t, Count> unpack(const BitFields<Bits, Count, Run>& low, const High& high) {
  std::array<std::uint8_t, Count> fields = unpack(low);
  high.unpack(fields, Bits);
  return fields;
}

template <std::size_t Bits, std::size_t Count, std::size_t Run>
void pack(const std::array<std::uint8_t, Count>& fields, BitFields<Bits, Count, Run>& packed) {
  packed = BitFields<Bits, Count, Run>::pack(fields);
}

template <std::size_t Bits, std::size_t Count, std::size_t Run, class High>
void pack(const std::array<std::uint8_t, Count>& fields, BitFields<Bits, Count, Run>& low, High& high) {
  pack(fields, low);
  high = High::pack(fields, Bits);
}

}  // namespace treadle
