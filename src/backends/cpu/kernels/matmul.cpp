#include "backends/cpu/isa/matmul.h"

#include "backends/cpu/kernels/tables.h"
#include "backends/cpu/kernels/tile.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

constexpr std::int64_t kPanelWidth = kTileRows;
constexpr TileShape kTile = kFloatWeightTile;
constexpr std::int64_t kTileWidth = kTile.panels * kLanes;
constexpr std::int64_t kLineFloats = kLineBytes / sizeof(float);
static_assert(kWidestPanel % kPanelWidth == 0);

/// kRows rows from `top` on times kVectors vectors of columns from `left` on, which may lie in two panels.
template <int kRows, int kVectors>
TREADLE_INLINE void multiply_tile(const PanelProduct& call, std::int64_t top, std::int64_t left, float* stored,
                                  std::int64_t stride) {
  const float* const* rows = call.rows + top;
  const std::int64_t depth = call.depth;
  const float* columns[kVectors];
  TREADLE_UNROLL
  for (int vector = 0; vector < kVectors; ++vector, left += kLanes)
    columns[vector] = call.panels + left / kPanelWidth * kPanelWidth * depth + left % kPanelWidth;
  Sums<kRows, kVectors> sums;
  sums.clear();
  if (!call.first) sums.read(stored, stride);
#pragma GCC unroll 4
  for (std::int64_t k = 0; k < depth; ++k) {
    F32 right[kVectors];
    TREADLE_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) right[vector] = load<F32>(columns[vector] + k * kPanelWidth);
    sums.for_each([&](int row, int vector, F32& sum)
                      TREADLE_INLINE_LAMBDA { sum = multiply_add(right[vector], splat(rows[row][k]), sum); });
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
  const std::int64_t vectors = (call.columns + kLanes - 1) / kLanes;
  const std::int64_t tiles = (vectors + kTile.panels - 1) / kTile.panels;
  const std::int64_t fetched = (call.depth / tiles / kLineFloats + 1) * kLineFloats;
  float* sums = call.sums + top * call.sums_stride;
  for (std::int64_t tile = 0, left = 0; tile < tiles; ++tile) {
    for (std::int64_t row = kRows; row < kRows + next_rows; ++row) {
      for (std::int64_t k = tile * fetched; k < least(call.depth, (tile + 1) * fetched); k += kLineFloats) {
        __builtin_prefetch(call.rows[top + row] + k);
      }
      prefetch_bytes<kTileWidth * sizeof(float)>(sums + row * call.sums_stride + left);
    }

    const std::int64_t some = next_tile_size(vectors - left / kLanes, kTile.panels);
    const std::int64_t width = least(some * kLanes, call.columns - left);
    const bool ragged = width % kLanes != 0;
    float edge[kRows * kTileWidth];
    if (ragged && !call.first) {
      __builtin_memset(edge, 0, sizeof edge);
      copy_rows(sums + left, call.sums_stride, edge, kTileWidth, kRows, width);
    }
    with_constant<kTile.panels>(some, [&]<int kVectors>() TREADLE_INLINE_LAMBDA {
      multiply_tile<kRows, kVectors>(call, top, left, ragged ? edge : sums + left,
                                     ragged ? kTileWidth : call.sums_stride);
    });
    if (ragged) copy_rows(edge, kTileWidth, sums + left, call.sums_stride, kRows, width);
    left += width;
  }
}

void multiply(const PanelProduct& call) {
  for (std::int64_t top = 0; top < call.row_count; top += kTile.tokens) {
    with_constant<kTile.tokens>(least(kTile.tokens, call.row_count - top),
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
