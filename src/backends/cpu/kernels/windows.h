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
  /// All bits for the lanes in a later row of windows than the first.
  I32 later;
  /// If `step` is 1 or 2, lane i has pixel first + i * step, plus `jump` if it is a later one, and such vectors lie
  /// whole in the plane. If it is 0, the pixels must be taken one by one.
  std::int64_t first;
  std::int64_t jump;
  int step;

  /// Calls use(read), where read(plane) gives the pixels, and zeros for the lanes that have none.
  template <class Use>
  TREADLE_INLINE void with_reader(Use use) const {
    if (step == 0) {
      const U32 safe = pixels & as<U32>(inside);
      use([&](const float* plane) TREADLE_INLINE_LAMBDA { return as<F32>(as<I32>(gather(plane, safe)) & inside); });
    } else if (jump != 0) {
      use([&](const float* plane) TREADLE_INLINE_LAMBDA {
        return as<F32>((later < 0 ? read_run(plane + first + jump, step) : read_run(plane + first, step)) & inside);
      });
    } else if (step == 1) {
      use([&](const float* plane) TREADLE_INLINE_LAMBDA { return as<F32>(read_run(plane + first, 1) & inside); });
    } else {
      use([&](const float* plane) TREADLE_INLINE_LAMBDA { return as<F32>(read_run(plane + first, 2) & inside); });
    }
  }

  /// Adds to the pixels. Others of the plane may be written again, with zero added.
  TREADLE_INLINE void add(float* plane, F32 values) const {
    const I32 kept = as<I32>(values) & inside;
    if (step == 0) {
      const U32 safe = pixels & as<U32>(inside);
      for (int lane = 0; lane < kLanes; ++lane) plane[safe[lane]] += as<F32>(kept)[lane];
    } else if (jump != 0) {
      add_run(plane + first, as<F32>(kept & ~later));
      add_run(plane + first + jump, as<F32>(kept & later));
    } else {
      add_run(plane + first, as<F32>(kept));
    }
  }

  TREADLE_INLINE static I32 read_run(const float* run, int distance) {
    return distance == 1 ? load<I32>(run) : as<I32>(shuffle<Unzip<0>>(load<F32>(run), load<F32>(run + kLanes)));
  }

  TREADLE_INLINE void add_run(float* run, F32 values) const {
    if (step == 2) store(run + kLanes, load<F32>(run + kLanes) + shuffle<Zip<1>>(values, F32{}));
    store(run, load<F32>(run) + (step == 2 ? shuffle<Zip<0>>(values, F32{}) : values));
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
    const std::int64_t end = column_ + least(left_, kLanes);
    const std::int64_t gap = std::int64_t{down_.stride} * across_.size - std::int64_t{across_.places} * across_.stride;
    jump_ = end > across_.places ? gap : 0;
    step_ = across_.stride <= 2 && (jump_ == 0 || end - across_.places <= across_.places) ? across_.stride : 0;
    is_interior_ = step_ != 0 && left_ >= kLanes && end <= across_.places && is_within(down_, row_, 1) &&
                   is_within(across_, column_, std::int64_t{step_} * kLanes);
    later_ = columns >= across_.places;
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

  /// Whether the windows are kLanes of one row, a short stride apart, and every read of them lies within the plane.
  TREADLE_INLINE bool is_interior() const { return is_interior_; }

  /// tap() for interior windows, which takes next to no work.
  TREADLE_INLINE Tap interior_tap(const TapCursor& cursor) const {
    const std::int64_t first = first_ + cursor.down() * across_.size + cursor.across();
    return {~I32{}, U32{}, I32{}, first, 0, across_.stride == 1 ? 1 : 2};
  }

  TREADLE_INLINE Tap tap(const TapCursor& cursor) const {
    const std::int64_t offset = cursor.down() * across_.size + cursor.across();
    const std::int64_t first = first_ + offset;
    const bool whole = first + least(jump_, 0) >= 0 &&
                       first - least(-jump_, 0) + step_ * kLanes <= std::int64_t{down_.size} * across_.size;
    const I32 inside = live_ & (tops_ + spread(cursor.down()) < spread(down_.size)) &
                       (lefts_ + spread(cursor.across()) < spread(across_.size));
    return {inside, corners_ + spread(offset), later_, first, jump_, whole ? step_ : 0};
  }

 private:
  /// Whether `pixels` in a row from each tap of the window at `place` lie on no padding.
  TREADLE_INLINE static bool is_within(const GridAxis& axis, std::int64_t place, std::int64_t pixels) {
    const std::int64_t first = place * axis.stride - axis.padding;
    return first >= 0 && first + std::int64_t{axis.kernel - 1} * axis.dilation + pixels <= axis.size;
  }

  I32 live_{};
  I32 later_{};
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
  std::int64_t jump_ = 0;
  int step_ = 0;
  bool is_interior_ = false;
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
