#pragma once

// A vector's lanes are neighbouring windows of a plane, even across the end of a row, so that small planes fill them.

#include "backends/cpu/isa/image.h"
#include "backends/cpu/kernels/lanes.h"

namespace treadle::cpu_backend::TREADLE_ISA {

TREADLE_INLINE U32 spread(std::int64_t value) { return splat(static_cast<std::uint32_t>(value)); }

/// Steps through the taps of a window in row-major order, and round again.
class TapCursor {
 public:
  TREADLE_INLINE explicit TapCursor(const WindowRange& range) : range_(range) {}

  TREADLE_INLINE TapCursor(const WindowRange& range, std::int64_t tap)
      : range_(range), row_(tap / range.across.kernel), column_(tap % range.across.kernel) {}

  TREADLE_INLINE std::int64_t down() const { return row_ * range_.down.dilation; }
  TREADLE_INLINE std::int64_t across() const { return column_ * range_.across.dilation; }

  /// Returns whether the next tap is the first again.
  TREADLE_INLINE bool advance() {
    if (++column_ < range_.across.kernel) return false;
    column_ = 0;
    if (++row_ < range_.down.kernel) return false;
    row_ = 0;
    return true;
  }

 private:
  const WindowRange& range_;
  std::int64_t row_ = 0;
  std::int64_t column_ = 0;
};

/// The pixels that one tap of each lane's window lies on.
struct Tap {
  /// All bits for a pixel; none for padding, or for a lane that has no window.
  I32 inside;
  U32 pixels;
  std::int64_t first;
  /// 1 or 2 if the pixels are that far apart from `first` on, and whole vectors of them lie in the plane. Otherwise 0.
  int step;

  /// Calls use(read), where read(plane) gives the pixels, and zeros for the lanes that have none.
  template <class Use>
  TREADLE_INLINE void with_reader(Use use) const {
    if (step == 1) {
      use([&](const float* plane) TREADLE_INLINE_LAMBDA { return as<F32>(load<I32>(plane + first) & inside); });
    } else if (step == 2) {
      use([&](const float* plane) TREADLE_INLINE_LAMBDA {
        return as<F32>(as<I32>(shuffle<Unzip<0>>(load<F32>(plane + first), load<F32>(plane + first + kLanes))) &
                       inside);
      });
    } else {
      const U32 safe = pixels & as<U32>(inside);
      use([&](const float* plane) TREADLE_INLINE_LAMBDA { return as<F32>(as<I32>(gather(plane, safe)) & inside); });
    }
  }

  /// Adds to the pixels. Others of the plane may be written again, with zero added.
  TREADLE_INLINE void add(float* plane, F32 values) const {
    const F32 kept = as<F32>(as<I32>(values) & inside);
    if (step == 1) {
      store(plane + first, load<F32>(plane + first) + kept);
    } else if (step == 2) {
      store(plane + first, load<F32>(plane + first) + shuffle<Zip<0>>(kept, F32{}));
      store(plane + first + kLanes, load<F32>(plane + first + kLanes) + shuffle<Zip<1>>(kept, F32{}));
    } else {
      const U32 safe = pixels & as<U32>(inside);
      for (int lane = 0; lane < kLanes; ++lane) plane[safe[lane]] += kept[lane];
    }
  }
};

/// Steps through a range of windows, a vector at a time. Positions wrap around in 32 bits, so that one comparison finds
/// the padding on both sides.
class WindowVector {
 public:
  TREADLE_INLINE explicit WindowVector(const WindowRange& range)
      : down_(range.down),
        across_(range.across),
        row_(range.first / across_.places),
        column_(range.first % across_.places),
        left_(range.count) {}

  /// Takes the next windows. Lanes past the end of the range have none.
  TREADLE_INLINE void advance() {
    const I32 lanes = lane_numbers(std::make_index_sequence<kLanes>{});
    I32 rows = as<I32>(spread(row_));
    I32 columns = as<I32>(spread(column_)) + lanes;
    first_ = (row_ * down_.stride - down_.padding) * across_.size + column_ * across_.stride - across_.padding;
    const bool wraps = column_ + least(left_, kLanes) > across_.places;
    const bool continues = std::int64_t{down_.stride} * across_.size == std::int64_t{across_.places} * across_.stride;
    step_ = across_.stride <= 2 && (!wraps || continues) ? across_.stride : 0;
    for (column_ += kLanes; column_ >= across_.places; column_ -= across_.places, ++row_) {
      const I32 beyond = columns >= across_.places;
      columns -= beyond & across_.places;
      rows -= beyond;
    }
    live_ = lanes < as<I32>(spread(left_));
    left_ -= kLanes;
    tops_ = as<U32>(rows) * spread(down_.stride) - spread(down_.padding);
    lefts_ = as<U32>(columns) * spread(across_.stride) - spread(across_.padding);
    corners_ = tops_ * spread(across_.size) + lefts_;
  }

  TREADLE_INLINE Tap tap(const TapCursor& cursor) const {
    const std::int64_t offset = cursor.down() * across_.size + cursor.across();
    const std::int64_t first = first_ + offset;
    const bool whole = first >= 0 && first + step_ * kLanes <= std::int64_t{down_.size} * across_.size;
    const I32 inside = live_ & (tops_ + spread(cursor.down()) < spread(down_.size)) &
                       (lefts_ + spread(cursor.across()) < spread(across_.size));
    return {inside, corners_ + spread(offset), first, whole ? step_ : 0};
  }

 private:
  I32 live_{};
  // Of each window's first tap.
  U32 tops_{};
  U32 lefts_{};
  U32 corners_{};
  GridAxis down_;
  GridAxis across_;
  std::int64_t row_;
  std::int64_t column_;
  std::int64_t left_;
  std::int64_t first_ = 0;
  int step_ = 0;
};

/// Calls visit(vector, its first window's place in the range) for as many vectors as hold `count` lanes.
template <class Visit>
TREADLE_INLINE void for_each_window_vector(const WindowRange& range, std::int64_t count, Visit visit) {
  WindowVector vector(range);
  for (std::int64_t at = 0; at < count; at += kLanes) {
    vector.advance();
    visit(vector, at);
  }
}

}  // namespace treadle::cpu_backend::TREADLE_ISA
