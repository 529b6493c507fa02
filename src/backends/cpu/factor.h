#pragma once

// The factors of a float product, as its inner loops need them.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "backends/cpu/panels.h"

namespace treadle::cpu_backend {

struct Interval {
  std::int64_t first;
  std::int64_t count;
};

/// At most `most` of [0, size), from `first` on.
inline Interval part_of(std::int64_t size, std::int64_t first, std::int64_t most) {
  return {first, std::min(most, size - first)};
}

/// A matrix that can give any part of itself as f32. `buffer` is scratch of buffer_floats().
class Factor {
 public:
  virtual ~Factor() = default;

  /// For a product of parts of at most these sizes.
  static std::int64_t buffer_floats(std::int64_t rows, std::int64_t depth, std::int64_t columns);

  /// The distance between rows that are put in the buffer, which leaves room for whole vectors.
  static std::int64_t pitch(std::int64_t width) { return round_up(width, 32); }

  /// As a left factor: points to each row's floats.
  virtual void read_rows(Interval rows, Interval columns, float* buffer, const float** starts) const = 0;

  /// As a right factor: fills [panel][rows][panel_width].
  virtual void pack_panels(Interval rows, Interval columns, float* buffer, float* panels) const = 0;
};

/// The rows of a tensor of any type and strides, packed or not, as floats.
class FloatRows {
 public:
  FloatRows(const Context& context, const Layout& layout);

  const MatmulKernels& kernels() const { return *kernels_; }

  /// What the first column of a read must be a multiple of.
  std::int64_t column_unit() const;

  const float* read(const std::byte* base, Span span, float* buffer) const;

  /// Points to some rows, which lie in one matrix of the last two axes. They are converted into `buffer` if need be.
  void read(const std::byte* base, Interval rows, Interval columns, float* buffer, const float** starts) const;

  /// If the tensor is packed floats, does Factor::pack_panels() for as many of the first rows as fill its own panels,
  /// and returns their number. Those are stored by column, so they need only be transposed.
  std::int64_t turn_panels(const std::byte* base, Interval rows, Interval columns, float* buffer, float* panels) const;

 private:
  const MatmulKernels* kernels_;
  Rows rows_;
  std::optional<Panels> panels_;
  bool in_place_;
};

/// A matrix made of rows of a tensor, or the transpose of that.
class StoredFactor final : public Factor {
 public:
  /// Neighbouring rows.
  StoredFactor(const FloatRows& source, const std::byte* base, std::int64_t first_row, bool transposed)
      : source_(source), base_(base), first_row_(first_row), transposed_(transposed) {}

  /// The rows with these numbers.
  StoredFactor(const FloatRows& source, const std::byte* base, std::span<const std::int64_t> picks, bool transposed)
      : source_(source), base_(base), picks_(picks.data()), transposed_(transposed) {}

  void read_rows(Interval rows, Interval columns, float* buffer, const float** starts) const override;
  void pack_panels(Interval rows, Interval columns, float* buffer, float* panels) const override;

 private:
  void read_stored(Interval rows, Interval columns, float* buffer, const float** starts) const;

  /// Writes some stored rows as columns of `out`, and repeats the last up to `filled` columns.
  void transpose(Interval rows, Interval columns, std::int64_t filled, float* buffer, float* out,
                 std::int64_t stride) const;

  const FloatRows& source_;
  const std::byte* base_;
  std::int64_t first_row_ = 0;
  const std::int64_t* picks_ = nullptr;
  bool transposed_;
};

/// The matrices in the last two axes of a tensor, each read along whichever axis is denser in memory.
class Matrices {
 public:
  Matrices(const Context& context, const Layout& layout);

  std::int64_t column_unit() const { return source_.column_unit(); }

  /// Counted over the outer axes in row-major order.
  StoredFactor at(const std::byte* base, std::int64_t index) const {
    return {source_, base, index * stored_rows_, transposed_};
  }

 private:
  bool transposed_;
  std::int64_t stored_rows_;
  FloatRows source_;
};

/// `layout` with its last two axes swapped.
Layout transposed(Layout layout);

}  // namespace treadle::cpu_backend
