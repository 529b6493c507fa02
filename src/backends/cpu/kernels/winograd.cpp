// F(2x2, 3x3), as in Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks". Each change of basis is one
// of a single axis, made down the columns and then along the rows.

#include "backends/cpu/isa/image.h"
#include "backends/cpu/kernels/lanes.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

constexpr std::int64_t kPanelWidth = kTilePanels * kLanes;

template <int kCount>
struct Line {
  F32 at[kCount];
};

/// Applies `change` to both axes of the square that read(index) gives, and calls write(row, Line) for each new row.
template <int kFrom, int kTo, class Read, class Change, class Write>
TREADLE_INLINE void change_both_axes(Read read, Change change, Write write) {
  Line<kTo> columns[kFrom];
  TREADLE_UNROLL
  for (int column = 0; column < kFrom; ++column) {
    Line<kFrom> line;
    TREADLE_UNROLL
    for (int row = 0; row < kFrom; ++row) line.at[row] = read(row * kFrom + column);
    columns[column] = change(line.at);
  }
  TREADLE_UNROLL
  for (int row = 0; row < kTo; ++row) {
    Line<kFrom> line;
    TREADLE_UNROLL
    for (int column = 0; column < kFrom; ++column) line.at[column] = columns[column].at[row];
    write(row, change(line.at));
  }
}

TREADLE_INLINE void store_operands(float* first, std::int64_t stride, std::int64_t row, const Line<4>& line) {
  TREADLE_UNROLL
  for (int column = 0; column < 4; ++column) store(first + (4 * row + column) * stride, line.at[column]);
}

void change_weights(const float* kernels, std::int64_t distance, std::int64_t count, bool turned, float* rows,
                    std::int64_t stride) {
  const I32 lanes = lane_numbers(std::make_index_sequence<kLanes>{});
  for (std::int64_t at = 0; at < count; at += kLanes) {
    const auto left = static_cast<std::int32_t>(count - at);
    const U32 offsets = as<U32>((lanes & (lanes < left)) * static_cast<std::int32_t>(distance));
    change_both_axes<3, 4>(
        [&](int tap) TREADLE_INLINE_LAMBDA {
          return as<F32>(gather(kernels + at * distance + (turned ? 8 - tap : tap), offsets));
        },
        [](const F32* w) TREADLE_INLINE_LAMBDA {
          return Line<4>{{w[0], (w[0] + w[2] + w[1]) * 0.5F, (w[0] + w[2] - w[1]) * 0.5F, w[2]}};
        },
        [&](int row, const Line<4>& line) TREADLE_INLINE_LAMBDA { store_operands(rows + at, stride, row, line); });
  }
}

void change_patches(const float* patches, std::int64_t channels, float* panels, std::int64_t stride) {
  for (std::int64_t at = 0; at < channels * kPanelWidth; at += kLanes) {
    const float* patch = patches + at / kPanelWidth * kTileProducts * kPanelWidth + at % kPanelWidth;
    change_both_axes<4, 4>(
        [&](std::int64_t tap) TREADLE_INLINE_LAMBDA { return load<F32>(patch + tap * kPanelWidth); },
        [](const F32* x)
            TREADLE_INLINE_LAMBDA { return Line<4>{{x[0] - x[2], x[1] + x[2], x[2] - x[1], x[1] - x[3]}}; },
        [&](int row, const Line<4>& line) TREADLE_INLINE_LAMBDA { store_operands(panels + at, stride, row, line); });
  }
}

void change_results(const float* sums, std::int64_t stride, std::int64_t tiles, float* upper, float* lower) {
  for (std::int64_t at = 0; at < tiles; at += kLanes) {
    change_both_axes<4, 2>(
        [&](std::int64_t product) TREADLE_INLINE_LAMBDA { return load<F32>(sums + product * stride + at); },
        [](const F32* m) TREADLE_INLINE_LAMBDA { return Line<2>{{m[0] + m[1] + m[2], m[1] - m[2] - m[3]}}; },
        [&](int row, const Line<2>& line) TREADLE_INLINE_LAMBDA {
          float* pixels = (row == 0 ? upper : lower) + 2 * at;
          store(pixels, shuffle<Zip<0>>(line.at[0], line.at[1]));
          store(pixels + kLanes, shuffle<Zip<1>>(line.at[0], line.at[1]));
        });
  }
}

}  // namespace

extern constinit const WinogradKernels kWinogradKernels{change_weights, change_patches, change_results};

}  // namespace treadle::cpu_backend::TREADLE_ISA
