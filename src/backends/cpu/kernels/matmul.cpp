#include "backends/cpu/isa/matmul.h"

#include "backends/cpu/kernels/tables.h"
#include "backends/cpu/kernels/tile.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

constexpr std::int64_t kPanelWidth = kTileRows;
constexpr std::int64_t kLineFloats = kLineBytes / sizeof(float);
static_assert(kWidestPanel % kPanelWidth == 0);

template <int kRows>
TREADLE_INLINE void multiply_tile(const float* const* rows, const float* panel, std::int64_t depth, float* stored,
                                  std::int64_t stride, bool first) {
  Sums<kRows> sums;
  sums.clear();
  if (!first) sums.read(stored, stride);
#pragma GCC unroll 4
  for (std::int64_t k = 0; k < depth; ++k, panel += kPanelWidth) {
    F32 right[kTilePanels];
    TREADLE_UNROLL
    for (int part = 0; part < kTilePanels; ++part) right[part] = load<F32>(panel + part * kLanes);
    sums.for_each([&](int row, int part, F32& sum)
                      TREADLE_INLINE_LAMBDA { sum = multiply_add(right[part], splat(rows[row][k]), sum); });
  }
  sums.write(stored, stride);
}

void copy_rows(const float* from, std::int64_t from_stride, float* to, std::int64_t to_stride, std::int64_t rows,
               std::int64_t width) {
  for (std::int64_t row = 0; row < rows; ++row) {
    __builtin_memcpy(to + row * to_stride, from + row * from_stride, width * sizeof(float));
  }
}

/// kRows rows from `top` on stay in the first-level cache while all the panels pass. The next rows arrive meanwhile.
template <int kRows>
void multiply_rows(const PanelProduct& call, std::int64_t top) {
  const std::int64_t next_rows = least(kRows, call.row_count - top - kRows);
  const std::int64_t panels = (call.columns + kPanelWidth - 1) / kPanelWidth;
  const std::int64_t fetched = (call.depth / panels / kLineFloats + 1) * kLineFloats;
  float* sums = call.sums + top * call.sums_stride;
  for (std::int64_t panel = 0; panel < panels; ++panel) {
    const std::int64_t left = panel * kPanelWidth;
    for (std::int64_t row = kRows; row < kRows + next_rows; ++row) {
      for (std::int64_t k = panel * fetched; k < least(call.depth, (panel + 1) * fetched); k += kLineFloats) {
        __builtin_prefetch(call.rows[top + row] + k);
      }
      prefetch_bytes<kPanelWidth * sizeof(float)>(sums + row * call.sums_stride + left);
    }

    const std::int64_t width = least(kPanelWidth, call.columns - left);
    const bool ragged = width < kPanelWidth;
    float edge[kRows * kPanelWidth];
    if (ragged && !call.first) {
      __builtin_memset(edge, 0, sizeof edge);
      copy_rows(sums + left, call.sums_stride, edge, kPanelWidth, kRows, width);
    }
    multiply_tile<kRows>(call.rows + top, call.panels + left * call.depth, call.depth, ragged ? edge : sums + left,
                         ragged ? kPanelWidth : call.sums_stride, call.first);
    if (ragged) copy_rows(edge, kPanelWidth, sums + left, call.sums_stride, kRows, width);
  }
}

void multiply(const PanelProduct& call) {
  for (std::int64_t top = 0; top < call.row_count; top += kFloatTileTokens) {
    with_constant<kFloatTileTokens>(least(kFloatTileTokens, call.row_count - top),
                                    [&]<int kRows>() TREADLE_INLINE_LAMBDA { multiply_rows<kRows>(call, top); });
  }
}

void deal(const float* const* rows, std::int64_t row_count, std::int64_t width, float* panels,
          std::int64_t panel_stride) {
  const auto fill_panel = [&](std::int64_t left, std::int64_t some) TREADLE_INLINE_LAMBDA {
    for (std::int64_t row = 0; row < row_count; ++row) {
      const float* source = rows[row] + left;
      TREADLE_UNROLL
      for (std::int64_t at = 0; at < kPanelWidth; at += kLanes) {
        store(panels + row * kPanelWidth + at, load_some(source + at, some - at));
      }
    }
  };
  std::int64_t left = 0;
  for (; left + kPanelWidth <= width; left += kPanelWidth, panels += panel_stride) fill_panel(left, kPanelWidth);
  if (left < width) fill_panel(left, width - left);
}

template <int kCount>
struct Floats {
  typedef float Vector __attribute__((vector_size(4 * kCount)));  // NOLINT(*-use-using): an alias drops the attribute
};

template <class Half, std::size_t... kLane>
TREADLE_INLINE auto joined(Half low, Half high, std::index_sequence<kLane...> /*lanes*/) {
  return __builtin_shufflevector(low, high, kLane...);
}

/// Four floats of every fourth row, side by side.
template <int kCount = kLanes>
TREADLE_INLINE typename Floats<kCount>::Vector load_fours(const float* const* rows, std::int64_t at) {
  if constexpr (kCount == 4) {
    return load<typename Floats<kCount>::Vector>(rows[0] + at);
  } else {
    return joined(load_fours<kCount / 2>(rows, at), load_fours<kCount / 2>(rows + kCount / 2, at),
                  std::make_index_sequence<kCount>{});
  }
}

/// Zip within each four lanes, which is cheap at any width.
template <int kHalf>
struct ZipFours {
  static constexpr int from(int lane) {
    return static_cast<int>(lane / 4 * 4 + 2 * kHalf + lane % 4 / 2 + lane % 2 * kLanes);
  }
};

void transpose(const float* const* given, std::int64_t first, std::int64_t width, float* out, std::int64_t stride) {
  const float* rows[kLanes];
  TREADLE_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) rows[lane] = given[lane] + first;
  std::int64_t at = 0;
  for (; at + 4 <= width; at += 4, out += 4 * stride) {
    const F32 fours[] = {load_fours(rows, at), load_fours(rows + 1, at), load_fours(rows + 2, at),
                         load_fours(rows + 3, at)};
    const F32 even_low = shuffle<ZipFours<0>>(fours[0], fours[2]);
    const F32 even_high = shuffle<ZipFours<1>>(fours[0], fours[2]);
    const F32 odd_low = shuffle<ZipFours<0>>(fours[1], fours[3]);
    const F32 odd_high = shuffle<ZipFours<1>>(fours[1], fours[3]);
    store(out, shuffle<ZipFours<0>>(even_low, odd_low));
    store(out + stride, shuffle<ZipFours<1>>(even_low, odd_low));
    store(out + 2 * stride, shuffle<ZipFours<0>>(even_high, odd_high));
    store(out + 3 * stride, shuffle<ZipFours<1>>(even_high, odd_high));
  }
  for (; at < width; ++at, out += stride) {
    for (int lane = 0; lane < kLanes; ++lane) out[lane] = rows[lane][at];
  }
}

}  // namespace

constinit const MatmulKernels kMatmulKernels{kLanes, kPanelWidth, multiply, deal, transpose};

}  // namespace treadle::cpu_backend::TREADLE_ISA
