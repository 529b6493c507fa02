#pragma once

// Convolutions, pooling and resizing, in PyTorch's layouts and conventions. An image is a float tensor
// [batch, channels, height, width], and a result has its type. Results are computed in f32 and rounded once.
// An operand of the wrong rank, an image with no pixels, or one that has 2^30 or more with its padding, throws
// ShapeError. A size, stride, dilation or count of groups below 1, or negative padding, throws ValueError.

#include <cstdint>
#include <optional>

#include "treadle/tensor.h"

namespace treadle {

/// A number for each axis of an image, or one for both.
struct Size2d {
  constexpr Size2d(std::int64_t both) : height(both), width(both) {}  // NOLINT(*-explicit-constructor)
  constexpr Size2d(std::int64_t down, std::int64_t across) : height(down), width(across) {}

  std::int64_t height;
  std::int64_t width;
};

// ---- Convolutions ----
// Along each axis, tap t of window p lies at p * stride - padding + t * dilation, and the padding holds zeros. There
// are (size + 2 * padding - dilation * (kernel - 1) - 1) / stride + 1 windows; less than one is a ShapeError. The
// weight may have another float type than the image. For a bias, add reshape(bias, {channels, 1, 1}) to the result.
// A back end may regroup the products of a 3 by 3 kernel by Winograd's method. A result's error then follows the sizes
// in its whole window, and an infinity there may give NaN.

template <class Size>
struct ConvOptions {
  Size stride = 1;
  Size padding = 0;
  Size dilation = 1;
  /// Both kinds of channel are cut into this many groups, which do not mix. One channel to a group is depthwise.
  std::int64_t groups = 1;
};

using Conv1dOptions = ConvOptions<std::int64_t>;
using Conv2dOptions = ConvOptions<Size2d>;

/// Each window of x [batch, in, height, width] times weight [out, in / groups, kernel height, kernel width], which is
/// not flipped, as [batch, out, windows down, windows across].
Tensor conv2d(const Tensor& x, const Tensor& weight, const Conv2dOptions& options = {});

/// conv2d() for x [batch, in, length] and weight [out, in / groups, kernel].
Tensor conv1d(const Tensor& x, const Tensor& weight, const Conv1dOptions& options = {});

/// The transpose of conv2d(): each pixel of x [batch, in, height, width] adds its multiple of weight
/// [in, out / groups, kernel height, kernel width] to a window of the result. An axis of that has the size
/// (size - 1) * stride - 2 * padding + dilation * (kernel - 1) + 1 + output_padding. Throws ValueError unless
/// `output_padding` is below the stride or the dilation.
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Conv2dOptions& options = {},
                        Size2d output_padding = 0);

/// conv_transpose2d() for x [batch, in, length] and weight [in, out / groups, kernel].
Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Conv1dOptions& options = {},
                        std::int64_t output_padding = 0);

// ---- Windows ----

struct UnfoldOptions {
  Size2d stride = 1;
  Size2d padding = 0;
  Size2d dilation = 1;
};

/// Each window of an image as a column: [batch, channels * kernel height * kernel width, windows].
Tensor unfold(const Tensor& x, Size2d kernel, const UnfoldOptions& options = {});

/// The transpose of unfold(): adds each column to its window of an image of `size`.
Tensor fold(const Tensor& columns, Size2d size, Size2d kernel, const UnfoldOptions& options = {});

struct PoolOptions {
  /// The kernel's size, unless given.
  std::optional<Size2d> stride = std::nullopt;
  /// More than half of the kernel is a ValueError.
  Size2d padding = 0;
  Size2d dilation = 1;
};

/// The largest pixel of each window, or NaN if it has one. Padding is passed over. Of equals, the first in row-major
/// order gets the gradient.
Tensor max_pool2d(const Tensor& x, Size2d kernel, const PoolOptions& options = {});

/// The mean of each window, in which padding counts as zeros.
Tensor avg_pool2d(const Tensor& x, Size2d kernel, const PoolOptions& options = {});

// ---- Resizing ----

/// Where pixel i of m lies among the n pixels of its source.
enum class Interpolation : std::uint8_t {
  nearest,           ///< at i * n / m, rounded down
  bilinear,          ///< at (i + 1/2) * n / m - 1/2, kept within the image
  bilinear_corners,  ///< at i * (n - 1) / (m - 1), which is PyTorch's align_corners
};

/// An image with its height and width changed to `size`, without antialiasing.
Tensor resize(const Tensor& x, Size2d size, Interpolation interpolation = Interpolation::nearest);

}  // namespace treadle
