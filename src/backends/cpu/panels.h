#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/isa/product.h"
#include "backends/cpu/rows.h"

namespace treadle::cpu_backend {

/// A matrix in the packed layout that PanelLayout describes. A span starts at a multiple of the unit, and ends at one
/// or at the end of its row.
class Panels {
 public:
  Panels(const Isa& isa, DType dtype, const Shape& shape);

  std::int64_t lanes() const { return layout_.lanes; }
  std::int64_t count() const { return ceil_divide(rows_, lanes()); }
  std::int64_t panel_bytes() const { return panel_bytes_; }

  /// The part of a panel that holds so many elements of each row.
  std::int64_t bytes(std::int64_t elements) const {
    return ceil_divide(elements, layout_.unit_elements) * layout_.unit_bytes * lanes();
  }

  void read_row(const std::byte* packed, Span span, std::byte* stored) const;
  void write_row(std::byte* packed, Span span, const std::byte* stored) const;

  /// Packs `count` elements from `first` on of each of a panel's rows into `part`, which has room for bytes(count).
  void pack(const Rows& source, const std::byte* base, std::int64_t panel, std::int64_t first, std::int64_t count,
            std::byte* part) const;

 private:
  std::int64_t stored_bytes(std::int64_t elements) const;

  PanelLayout layout_;
  std::int64_t rows_;
  std::int64_t panel_bytes_;
};

}  // namespace treadle::cpu_backend
