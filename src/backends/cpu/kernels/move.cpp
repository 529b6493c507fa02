#include "backends/cpu/isa/move.h"

#include "backends/cpu/kernels/loops.h"
#include "backends/cpu/kernels/tables.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

template <class Element>
void fill_as(const std::byte* element, std::byte* to, std::int64_t count) {
  using Row [[gnu::vector_size(sizeof(F32))]] = Element;
  constexpr std::int64_t kBytes = sizeof(Element);
  constexpr std::int64_t kEach = sizeof(F32) / kBytes;
  const auto value = load<Element>(element);
  const Row row = value + Row{};
  std::int64_t at = 0;
  for (; at + kEach <= count; at += kEach) store(to + at * kBytes, row);
  for (; at < count; ++at) store(to + at * kBytes, value);
}

void fill(std::int64_t element_bytes, const std::byte* element, std::byte* to, std::int64_t count) {
  const auto loop = element_bytes == 1   ? fill_as<std::uint8_t>
                    : element_bytes == 2 ? fill_as<std::uint16_t>
                    : element_bytes == 4 ? fill_as<std::uint32_t>
                                         : fill_as<std::uint64_t>;
  loop(element, to, count);
}

/// Within each span of lanes, the first (0) or second (1) halves of two vectors, a grain of lanes from each in turn.
template <int kWidth, int kSpan, int kGrain, int kHalf>
struct ZipWithin {
  static constexpr int from(int lane) {
    const int grain = lane % kSpan / kGrain;
    return lane / kSpan * kSpan + kHalf * kSpan / 2 + grain / 2 * kGrain + lane % kGrain + grain % 2 * kWidth;
  }
};

/// A square of elements in registers.
template <class Element>
struct Square {
  static constexpr int kBytes = sizeof(Element);
  /// Shuffles are cheapest within 16 bytes, and narrow elements would need too many registers to fill more.
  static constexpr int kGroup = 16 / kBytes;
  static constexpr int kSide = kBytes < 4 ? kGroup : 4 * kLanes / kBytes;
  using Row [[gnu::vector_size(kSide * kBytes)]] = Element;

  /// Takes each span of rows[0], rows[kGrain], ... as a square of grains, and transposes that.
  template <int kSpan, int kGrain>
  TREADLE_INLINE static void interleave(Row* rows) {
    constexpr int kCount = kSpan / kGrain;
    if constexpr (kCount > 1) {
      constexpr auto kAll = std::make_index_sequence<kSide>{};
      TREADLE_UNROLL
      for (int round = 1; round < kCount; round *= 2) {
        Row zipped[kCount];
        TREADLE_UNROLL
        for (int i = 0; i < kCount / 2; ++i) {
          const Row a = rows[i * kGrain];
          const Row b = rows[(i + kCount / 2) * kGrain];
          zipped[2 * i] = shuffle<ZipWithin<kSide, kSpan, kGrain, 0>>(a, b, kAll);
          zipped[2 * i + 1] = shuffle<ZipWithin<kSide, kSpan, kGrain, 1>>(a, b, kAll);
        }
        TREADLE_UNROLL
        for (int i = 0; i < kCount; ++i) rows[i * kGrain] = zipped[i];
      }
    }
  }

  TREADLE_INLINE static void transpose(const std::byte* from, std::int64_t from_stride, std::byte* to,
                                       std::int64_t to_stride) {
    Row rows[kSide];
    TREADLE_UNROLL
    for (int i = 0; i < kSide; ++i) rows[i] = load<Row>(from + i * from_stride);
    TREADLE_UNROLL
    for (int i = 0; i < kSide; i += kGroup) interleave<kGroup, 1>(rows + i);
    TREADLE_UNROLL
    for (int i = 0; i < kGroup; ++i) interleave<kSide, kGroup>(rows + i);
    TREADLE_UNROLL
    for (int i = 0; i < kSide; ++i) store(to + i * to_stride, rows[i]);
  }
};

template <class Element>
void transpose_as(const std::byte* from, std::int64_t from_stride, std::byte* to, std::int64_t to_stride,
                  std::int64_t rows, std::int64_t columns) {
  constexpr std::int64_t kSide = Square<Element>::kSide;
  constexpr std::int64_t kBytes = sizeof(Element);
  if (rows < kSide || columns < kSide) {
    for (std::int64_t i = 0; i < rows; ++i) {
      for (std::int64_t j = 0; j < columns; ++j) {
        store(to + i * to_stride + j * kBytes, load<Element>(from + j * from_stride + i * kBytes));
      }
    }
    return;
  }
  // A last square that would not fit is moved back, over elements that are already done.
  for (std::int64_t left = 0; left < columns; left += kSide) {
    const std::int64_t j = least(left, columns - kSide);
    for (std::int64_t top = 0; top < rows; top += kSide) {
      const std::int64_t i = least(top, rows - kSide);
      Square<Element>::transpose(from + j * from_stride + i * kBytes, from_stride, to + i * to_stride + j * kBytes,
                                 to_stride);
    }
  }
}

void transpose(std::int64_t element_bytes, const std::byte* from, std::int64_t from_stride, std::byte* to,
               std::int64_t to_stride, std::int64_t rows, std::int64_t columns) {
  const auto loop = element_bytes == 1   ? transpose_as<std::uint8_t>
                    : element_bytes == 2 ? transpose_as<std::uint16_t>
                    : element_bytes == 4 ? transpose_as<std::uint32_t>
                                         : transpose_as<std::uint64_t>;
  loop(from, from_stride, to, to_stride, rows, columns);
}

void add(const float* a, const float* b, float* out, std::int64_t count) { map(out, count, kAdd, a, b); }

}  // namespace

constinit const MoveKernels kMoveKernels{fill, transpose, add};

}  // namespace treadle::cpu_backend::TREADLE_ISA
