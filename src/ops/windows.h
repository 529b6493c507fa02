#pragma once

// What the image ops have in common. Their primitives take contiguous f32 alone, and the public functions convert.

#include <cstdint>
#include <string_view>

#include "core/op.h"
#include "treadle/ops/image.h"

namespace treadle::ops {

/// How a window moves along one axis of an image.
struct Slide {
  std::int64_t size;
  std::int64_t kernel;
  std::int64_t stride;
  std::int64_t padding;
  std::int64_t dilation;
  std::int64_t places;
};

struct Windows {
  Slide down;
  Slide across;

  std::int64_t pixels() const { return down.size * across.size; }
  std::int64_t taps() const { return down.kernel * across.kernel; }
  std::int64_t places() const { return down.places * across.places; }

  /// Calls visit(place, tap, pixel), all in row-major order, for each tap that is not in the padding.
  template <class Visit>
  void for_each_tap(const Visit& visit) const {
    for (std::int64_t place = 0; place < places(); ++place) {
      for (std::int64_t tap = 0; tap < taps(); ++tap) {
        const std::int64_t y = position(down, place / across.places, tap / across.kernel);
        const std::int64_t x = position(across, place % across.places, tap % across.kernel);
        if (y >= 0 && y < down.size && x >= 0 && x < across.size) visit(place, tap, y * across.size + x);
      }
    }
  }

  static std::int64_t position(const Slide& slide, std::int64_t place, std::int64_t tap) {
    return place * slide.stride - slide.padding + tap * slide.dilation;
  }
};

/// An image with its padding has fewer pixels than this, so that kernels can number them in 32 bits.
inline constexpr std::int64_t kPixelLimit = std::int64_t{1} << 30;

/// Throws ValueError unless both numbers lie in [least, kPixelLimit).
void require_in_range(std::string_view op, std::string_view role, Size2d value, std::int64_t least);

/// Throws ShapeError unless there are pixels, and fewer than kPixelLimit.
void require_pixels(std::string_view op, Size2d size);

/// The height and width of a float image.
Size2d image_size(std::string_view op, const Tensor& x);

/// All the windows that fit an image of `size`.
Windows windows_in(std::string_view op, Size2d size, Size2d kernel, const UnfoldOptions& options);

/// So many windows, and the image that they cover with `extra` more pixels at its far ends.
Windows windows_from(std::string_view op, Size2d places, Size2d kernel, const UnfoldOptions& options, Size2d extra);

Tensor dense_floats(const Tensor& x);
void require_dense_floats(std::string_view op, Layouts inputs);

/// Stores a whole operand, for a reference.
void write_all(const HostView& output, std::span<const double> values);

}  // namespace treadle::ops
