#include "backends/cpu/panels.h"

#include <bit>
#include <cstring>

namespace treadle::cpu_backend {
namespace {

constexpr std::int64_t kLargestUnit = 256;

/// Calls move(size as a constant, offset in the row's unit, offset in the panel's unit) for each field of one row.
template <class Move>
void for_each_field(const PanelLayout layout, std::int64_t lane, const Move& move) {
  const auto fields = [&](auto size, std::int64_t begin, std::int64_t end) {
    for (std::int64_t at = begin; at < end; at += size) move(size, at, at * layout.lanes + lane * size);
  };
  fields(std::integral_constant<int, 4>{}, 0, layout.narrow_begin);
  if (layout.narrow_bytes == 1) {
    fields(std::integral_constant<int, 1>{}, layout.narrow_begin, layout.narrow_end);
  } else {
    fields(std::integral_constant<int, 2>{}, layout.narrow_begin, layout.narrow_end);
  }
  fields(std::integral_constant<int, 4>{}, layout.narrow_end, layout.unit_bytes);
}

void scatter(const PanelLayout layout, const std::byte* stored, std::int64_t bytes, std::byte* units,
             std::int64_t lane) {
  std::array<std::byte, kLargestUnit> padded;
  for (; bytes > 0; bytes -= layout.unit_bytes, units += layout.unit_bytes * layout.lanes) {
    if (bytes < layout.unit_bytes) {
      padded.fill({});
      stored = static_cast<const std::byte*>(std::memcpy(padded.data(), stored, bytes));
    }
    for_each_field(layout, lane, [=](auto size, std::int64_t from, std::int64_t to) {
      std::memcpy(units + to, stored + from, size);
    });
    stored += layout.unit_bytes;
  }
}

constexpr std::int64_t kRowsAtOnce = 4;
using FourRows = std::array<const std::byte*, kRowsAtOnce>;

/// Moves fields of kBytes from `begin` on of four rows to their lanes, 16 bytes of each row at a time while there are
/// that many.
template <std::int64_t kBytes>
void transpose_fields(const FourRows& rows, std::int64_t begin, std::int64_t end, std::byte* first_lane,
                      std::int64_t lanes) {
  using Halves = std::uint16_t __attribute__((vector_size(16)));
  using Words = std::uint32_t __attribute__((vector_size(16)));
  const auto zip = [](Words a, Words b) -> std::array<Words, 2> {
    if constexpr (kBytes == 4) {
      return {__builtin_shufflevector(a, b, 0, 4, 1, 5), __builtin_shufflevector(a, b, 2, 6, 3, 7)};
    } else {
      const auto x = std::bit_cast<Halves>(a);
      const auto y = std::bit_cast<Halves>(b);
      return {std::bit_cast<Words>(__builtin_shufflevector(x, y, 0, 8, 1, 9, 2, 10, 3, 11)),
              std::bit_cast<Words>(__builtin_shufflevector(x, y, 4, 12, 5, 13, 6, 14, 7, 15))};
    }
  };
  std::int64_t at = begin;
  for (; kBytes > 1 && at + 16 <= end; at += 16) {
    const auto row = [&](int index) {
      Words words;
      std::memcpy(&words, rows[index] + at, sizeof words);
      return words;
    };
    const auto [even_low, even_high] = zip(row(0), row(2));
    const auto [odd_low, odd_high] = zip(row(1), row(3));
    const std::array fields{zip(even_low, odd_low), zip(even_high, odd_high)};
#pragma GCC unroll 16
    for (std::int64_t byte = 0; byte < 16; byte += kBytes) {
      std::memcpy(first_lane + (at + byte) * lanes, reinterpret_cast<const std::byte*>(&fields) + kRowsAtOnce * byte,
                  kRowsAtOnce * kBytes);
    }
  }
  for (; at < end; at += kBytes) {
#pragma GCC unroll 4
    for (int row = 0; row < kRowsAtOnce; ++row)
      std::memcpy(first_lane + at * lanes + row * kBytes, rows[row] + at, kBytes);
  }
}

/// scatter() for whole units of four neighbouring rows. Loading a model spends most of its time here.
void scatter_four(const PanelLayout layout, FourRows rows, std::int64_t bytes, std::byte* units, std::int64_t lane) {
  for (; bytes > 0; bytes -= layout.unit_bytes, units += layout.unit_bytes * layout.lanes) {
    transpose_fields<4>(rows, 0, layout.narrow_begin, units + 4 * lane, layout.lanes);
    if (layout.narrow_bytes == 1) {
      transpose_fields<1>(rows, layout.narrow_begin, layout.narrow_end, units + lane, layout.lanes);
    } else {
      transpose_fields<2>(rows, layout.narrow_begin, layout.narrow_end, units + 2 * lane, layout.lanes);
    }
    transpose_fields<4>(rows, layout.narrow_end, layout.unit_bytes, units + 4 * lane, layout.lanes);
    for (const std::byte*& row : rows) row += layout.unit_bytes;
  }
}

void gather(const PanelLayout layout, const std::byte* units, std::int64_t lane, std::byte* stored,
            std::int64_t bytes) {
  std::array<std::byte, kLargestUnit> padded;
  for (std::int64_t done = 0; done < bytes; done += layout.unit_bytes, units += layout.unit_bytes * layout.lanes) {
    std::byte* unit = bytes - done < layout.unit_bytes ? padded.data() : stored + done;
    for_each_field(layout, lane,
                   [=](auto size, std::int64_t to, std::int64_t from) { std::memcpy(unit + to, units + from, size); });
    if (unit == padded.data()) std::memcpy(stored + done, unit, bytes - done);
  }
}

}  // namespace

Panels::Panels(const Isa& isa, DType dtype, const Shape& shape)
    : layout_(isa.product(dtype).layout), rows_(row_count({dtype, shape})), panel_bytes_(bytes(shape[-1])) {}

std::int64_t Panels::stored_bytes(std::int64_t elements) const {
  return elements * layout_.unit_bytes / layout_.unit_elements;
}

void Panels::read_row(const std::byte* packed, Span span, std::byte* stored) const {
  gather(layout_, packed + span.row / lanes() * panel_bytes_ + bytes(span.first), span.row % lanes(), stored,
         stored_bytes(span.count));
}

void Panels::write_row(std::byte* packed, Span span, const std::byte* stored) const {
  scatter(layout_, stored, stored_bytes(span.count), packed + span.row / lanes() * panel_bytes_ + bytes(span.first),
          span.row % lanes());
}

void Panels::pack(const Rows& source, const std::byte* base, std::int64_t panel, std::int64_t first, std::int64_t count,
                  std::byte* part) const {
  const std::int64_t rows = std::min(lanes(), rows_ - panel * lanes());
  if (rows < lanes()) std::memset(part, 0, bytes(count));
  // A piece of all the rows stays in the first-level cache while each adds its lane.
  std::array<BytePiece, kRowsAtOnce> buffers;
  for (std::int64_t done = 0; done < count; done += kPiece) {
    const std::int64_t some = std::min(kPiece, count - done);
    const std::int64_t some_bytes = stored_bytes(some);
    std::byte* units = part + bytes(done);
    const auto row = [&](std::int64_t lane) {
      return source.read_stored(base, {panel * lanes() + lane, first + done, some}, buffers[lane % kRowsAtOnce].data());
    };
    std::int64_t lane = 0;
    if (some % layout_.unit_elements == 0) {
      for (; lane + kRowsAtOnce <= rows; lane += kRowsAtOnce) {
        scatter_four(layout_, {row(lane), row(lane + 1), row(lane + 2), row(lane + 3)}, some_bytes, units, lane);
      }
    }
    for (; lane < rows; ++lane) scatter(layout_, row(lane), some_bytes, units, lane);
  }
}

}  // namespace treadle::cpu_backend
