#include "backends/cpu/panels.h"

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
  BytePiece buffer;
  for (std::int64_t done = 0; done < count; done += kPiece) {
    const std::int64_t some = std::min(kPiece, count - done);
    const std::int64_t some_bytes = stored_bytes(some);
    std::byte* units = part + bytes(done);
    for (std::int64_t lane = 0; lane < rows; ++lane) {
      const std::byte* stored = source.read_stored(base, {panel * lanes() + lane, first + done, some}, buffer.data());
      scatter(layout_, stored, some_bytes, units, lane);
    }
  }
}

}  // namespace treadle::cpu_backend
