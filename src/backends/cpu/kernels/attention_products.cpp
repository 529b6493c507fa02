#include "backends/cpu/kernels/attention_products.h"

#include "backends/cpu/kernels/loops.h"

namespace treadle::cpu_backend::TREADLE_ISA::tiled {
namespace {

/// The fewer strides are left to run time, the fewer instructions a step has beside its products.
template <int kRows, bool kUnitStep>
TREADLE_INLINE void multiply_tile(const AttentionProduct& product, const float* a, const float* b, float* c) {
  Sums<kRows> sums;
  sums.clear();
  if (product.resume) sums.read(c, product.c.stride);
  const std::int64_t a_row = kUnitStep ? product.a_row : 1;
  const std::int64_t a_step = kUnitStep ? 1 : product.a_step;
  const std::int64_t b_step = product.b.stride;
  for (std::int64_t left = product.depth; left > 0; --left, a += a_step, b += b_step) {
    sums.add_products([&](int vector) TREADLE_INLINE_LAMBDA { return load_once(b + vector * kLanes); }, a, a_row);
  }
  sums.write(c, product.c.stride);
}

template <bool kUnitStep>
void multiply_tiles(const AttentionProduct& product) {
  for (std::int64_t column = 0; column < product.columns; column += kPanel) {
    for (std::int64_t row = 0; row < product.rows;) {
      const std::int64_t rows = next_tile_size(product.rows - row, kFloatTileTokens);
      with_constant<kFloatTileTokens>(rows, [&]<int kRows>() TREADLE_INLINE_LAMBDA {
        multiply_tile<kRows, kUnitStep>(product, product.a + row * product.a_row, product.b.data + column,
                                        product.c.data + row * product.c.stride + column);
      });
      row += rows;
    }
  }
}

/// As many dots at a time as a vector has lanes.
template <int kRows>
void dot_some_rows(AttentionTile a, AttentionTile b, std::int64_t b_rows, std::int64_t width, AttentionTile out) {
  constexpr int kColumns = kLanes / kRows;
  for (std::int64_t column = 0; column < b_rows; column += kColumns) {
    F32 sums[kLanes];
    TREADLE_UNROLL
    for (F32& sum : sums) sum = F32{};
    for (std::int64_t at = 0; at < width; at += kLanes) {
      F32 own[kRows];
      TREADLE_UNROLL
      for (int i = 0; i < kRows; ++i) own[i] = load_once(a.data + i * a.stride + at);
      TREADLE_UNROLL
      for (int j = 0; j < kColumns; ++j) {
        const F32 other = load_once(b.data + (column + j) * b.stride + at);
        TREADLE_UNROLL
        for (int i = 0; i < kRows; ++i) sums[i * kColumns + j] = multiply_add(own[i], other, sums[i * kColumns + j]);
      }
    }
    float dots[kLanes];
    store(dots, reduce_each(sums, kAdd));
    TREADLE_UNROLL
    for (std::int64_t i = 0; i < kRows; ++i)
      __builtin_memcpy(out.data + i * out.stride + column, dots + i * kColumns, kColumns * sizeof(float));
  }
}

TREADLE_INLINE std::int64_t picked(const PickedRows& rows, std::int64_t i) {
  return least(kLarger(rows.places[i] + rows.shift, std::int64_t{0}), rows.last);
}

}  // namespace

void multiply(const AttentionProduct& product) {
  (product.a_step == 1 ? multiply_tiles<true> : multiply_tiles<false>)(product);
}

void multiply_nonzero(const AttentionProduct& product) {
  for (std::int64_t row = 0; row < product.rows; ++row) {
    for (std::int64_t column = 0; column < product.columns; column += kLanes) {
      float* c = product.c.data + row * product.c.stride + column;
      F32 sum = product.resume ? load<F32>(c) : F32{};
      for (std::int64_t k = 0; k < product.depth; ++k) {
        const float a = product.a[row * product.a_row + k * product.a_step];
        const F32 b = load<F32>(product.b.data + k * product.b.stride + column);
        if (a != 0) sum = b == 0.0F ? sum : multiply_add(b, splat(a), sum);
      }
      store(c, sum);
    }
  }
}

void dot_rows(AttentionTile a, std::int64_t a_rows, AttentionTile b, std::int64_t b_rows, std::int64_t width,
              AttentionTile out) {
  for (; a_rows >= 2; a_rows -= 2, a.data += 2 * a.stride, out.data += 2 * out.stride)
    dot_some_rows<2>(a, b, b_rows, width, out);
  if (a_rows == 1) dot_some_rows<1>(a, b, b_rows, width, out);
}

void add_scaled(const float* x, float factor, float* out, std::int64_t count) {
  map(
      out, count, [&](F32 term, F32 sum) TREADLE_INLINE_LAMBDA { return multiply_add(term, splat(factor), sum); }, x,
      out);
}

float dot(const float* a, const float* b, std::int64_t count) {
  F32 sum{};
  for_each_vector(count, [&](std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
    sum = multiply_add(load_some(a + at, some), load_some(b + at, some), sum);
  });
  return reduce(sum, kAdd);
}

void add_dots(const PickedRows& rows, const float* x, float* out) {
  if (rows.width == 1) {
    for (std::int64_t i = 0; i < rows.count; ++i) out[i] += x[0] * rows.table[picked(rows, i) * rows.stride];
    return;
  }
  const std::int64_t whole = rows.width / kLanes * kLanes;
  for (std::int64_t first = 0; first < rows.count; first += kLanes) {
    const float* lines[kLanes];
    F32 sums[kLanes];
    TREADLE_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      lines[i] = rows.table + picked(rows, least(first + i, rows.count - 1)) * rows.stride;
      sums[i] = F32{};
    }
    for (std::int64_t at = 0; at < whole; at += kLanes) {
      const F32 own = load_once(x + at);
      TREADLE_UNROLL
      for (int i = 0; i < kLanes; ++i) sums[i] = multiply_add(load<F32>(lines[i] + at), own, sums[i]);
    }
    F32 dots = reduce_each(sums, kAdd);
    for (std::int64_t at = whole; at < rows.width; ++at) {
      F32 column{};
      TREADLE_UNROLL
      for (int i = 0; i < kLanes; ++i) column[i] = lines[i][at];
      dots = multiply_add(column, splat(x[at]), dots);
    }
    store(out + first, load<F32>(out + first) + dots);
  }
}

void spread_dots(const PickedRows& rows, const float* x, const float* gradients, float* of_x, float* of_table) {
  if (of_x != nullptr) {
    // A few vectors at a time stay in registers over all the rows.
    constexpr std::int64_t kHeld = 4;
    std::int64_t at = 0;
    for (; at + kHeld * kLanes <= rows.width; at += kHeld * kLanes) {
      Sums<1, kHeld> sums;
      sums.read(of_x + at, 0);
      for (std::int64_t i = 0; i < rows.count; ++i) {
        const float* row = rows.table + picked(rows, i) * rows.stride + at;
        sums.add_products([&](int vector) TREADLE_INLINE_LAMBDA { return load<F32>(row + vector * kLanes); },
                          gradients + i, 0);
      }
      sums.write(of_x + at, 0);
    }
    for (std::int64_t i = 0; i < rows.count && at < rows.width; ++i) {
      add_scaled(rows.table + picked(rows, i) * rows.stride + at, gradients[i], of_x + at, rows.width - at);
    }
  }
  for (std::int64_t i = 0; i < rows.count && of_table != nullptr; ++i) {
    if (rows.width == 1) {
      of_table[picked(rows, i)] += gradients[i] * x[0];
    } else {
      add_scaled(x, gradients[i], of_table + picked(rows, i) * rows.width, rows.width);
    }
  }
}

}  // namespace treadle::cpu_backend::TREADLE_ISA::tiled
