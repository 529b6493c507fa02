// In a panel, the lanes are queries. So keys and values are used as they lie, the softmax needs no sum across lanes,
// and a query's arithmetic does not depend on the others.

#include "backends/cpu/kernels/attention_products.h"
#include "backends/cpu/kernels/elementary.h"
#include "backends/cpu/kernels/tables.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace tiled {
namespace {

constexpr float kHidden = -kInfinity;
static_assert(kAttentionPadding % kLanes == 0 && kPanel % 4 == 0);

template <DType kType>
void load_rows_of(const std::byte* source, std::int64_t step, std::int64_t rows, std::int64_t width,
                  AttentionTile out) {
  constexpr std::int64_t kRowsAhead = 8;
  constexpr std::int64_t kBytes = kFloatBytes<kType>;
  const auto widen = [](const std::byte* from, float* to) TREADLE_INLINE_LAMBDA {
    TREADLE_UNROLL
    for (std::int64_t at = 0; at < kAttentionPadding; at += kLanes)
      store(to + at, load_floats<kType>(from + at * kBytes));
  };
  for (; rows > 0; --rows, source += step, out.data += out.stride) {
    std::int64_t at = 0;
    for (; at + kAttentionPadding <= width; at += kAttentionPadding) {
      __builtin_prefetch(source + kRowsAhead * step + at * kBytes);
      widen(source + at * kBytes, out.data + at);
    }
    if (at == width) continue;
    std::byte padded[kAttentionPadding * kBytes] = {};
    __builtin_memcpy(padded, source + at * kBytes, (width - at) * kBytes);
    widen(padded, out.data + at);
  }
}

void load_rows(DType dtype, const std::byte* source, std::int64_t step, std::int64_t rows, std::int64_t width,
               AttentionTile out) {
  const auto narrow = dtype == DType::f16 ? load_rows_of<DType::f16> : load_rows_of<DType::bf16>;
  (dtype == DType::f32 ? load_rows_of<DType::f32> : narrow)(source, step, rows, width, out);
}

void transpose(AttentionTile in, std::int64_t rows, std::int64_t columns, float factor, bool add, AttentionTile out) {
  using Four = float __attribute__((vector_size(16)));
  for (std::int64_t row = 0; row < rows; row += 4) {
    for (std::int64_t column = 0; column < columns; column += 4) {
      const auto line = [&](int i)
                            TREADLE_INLINE_LAMBDA { return load<Four>(in.data + (row + i) * in.stride + column); };
      const auto put = [&](int i, Four values) TREADLE_INLINE_LAMBDA {
        float* place = out.data + (column + i) * out.stride + row;
        store(place, add ? load<Four>(place) + values * factor : values * factor);
      };
      const Four upper_left = __builtin_shufflevector(line(0), line(1), 0, 4, 1, 5);
      const Four upper_right = __builtin_shufflevector(line(0), line(1), 2, 6, 3, 7);
      const Four lower_left = __builtin_shufflevector(line(2), line(3), 0, 4, 1, 5);
      const Four lower_right = __builtin_shufflevector(line(2), line(3), 2, 6, 3, 7);
      put(0, __builtin_shufflevector(upper_left, lower_left, 0, 1, 4, 5));
      put(1, __builtin_shufflevector(upper_left, lower_left, 2, 3, 6, 7));
      put(2, __builtin_shufflevector(upper_right, lower_right, 0, 1, 4, 5));
      put(3, __builtin_shufflevector(upper_right, lower_right, 2, 3, 6, 7));
    }
  }
}

bool is_finite(AttentionTile in, std::int64_t rows, std::int64_t width) {
  U32 bits{};
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t at = 0; at < width; at += kLanes)
      bits |= as<U32>(load<F32>(in.data + row * in.stride + at) * 0.0F);
  }
  return reduce(as<F32>(bits), kAdd) == 0;
}

void add_distances(std::int64_t first, float factor, float* out, std::int64_t count) {
  U32 offsets = as<U32>(lane_numbers(std::make_index_sequence<kLanes>{})) + static_cast<std::uint32_t>(first);
  for (std::int64_t at = 0; at < count; at += kLanes, offsets += static_cast<std::uint32_t>(kLanes)) {
    store(out + at, multiply_add(magnitude(to_floats(offsets)), splat(factor), load<F32>(out + at)));
  }
}

void cap(AttentionTile x, std::int64_t rows, std::int64_t width, float limit, float* slopes) {
  const float inverse = 1 / limit;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t at = row * x.stride; at < row * x.stride + width; at += kLanes) {
      const F32 capped = tanh(load<F32>(x.data + at) * inverse);
      store(x.data + at, capped * limit);
      if (slopes != nullptr) store(slopes + at, multiply_add(-capped, capped, splat(1.0F)));
    }
  }
}

void uncap(AttentionTile x, std::int64_t rows, const float* slopes) {
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t at = row * x.stride; at < row * x.stride + kPanel; at += kLanes) {
      store(x.data + at, load<F32>(x.data + at) * load<F32>(slopes + at));
    }
  }
}

/// What to take off the scores. While every key is hidden it must be finite, so that the weights are 0 and not NaN.
TREADLE_INLINE F32 shift_for(F32 largest) { return largest == kHidden ? F32{} : largest; }

/// Calls visit(vector, offset) for each vector of a panel's line, unrolled.
template <class Visit>
TREADLE_INLINE void across_panel(Visit visit) {
  TREADLE_UNROLL
  for (int vector = 0; vector < kTilePanels; ++vector) visit(vector, vector * kLanes);
}

void weigh_panel(float* scores, std::int64_t keys, const RunningSoftmax& given) {
  const RunningSoftmax softmax = given;
  const float* end = scores + keys * kPanel;
  F32 shifts[kTilePanels];
  F32 factors[kTilePanels];
  F32 totals[kTilePanels];
  across_panel([&](int i, std::int64_t at) TREADLE_INLINE_LAMBDA { shifts[i] = load<F32>(softmax.largest + at); });
  for (const float* line = scores; line < end; line += kPanel) {
    across_panel([&](int i, std::int64_t at)
                     TREADLE_INLINE_LAMBDA { shifts[i] = kLarger(shifts[i], load<F32>(line + at)); });
  }
  across_panel([&](int i, std::int64_t at) TREADLE_INLINE_LAMBDA {
    const F32 before = load<F32>(softmax.largest + at);
    store(softmax.largest + at, shifts[i]);
    shifts[i] = shift_for(shifts[i]);
    factors[i] = exp_of_negative(before - shifts[i]);
    totals[i] = F32{};
  });
  for (float* line = scores; line < end; line += kPanel) {
    across_panel([&](int i, std::int64_t at) TREADLE_INLINE_LAMBDA {
      const F32 weight = exp_of_negative(load<F32>(line + at) - shifts[i]);
      store(line + at, weight);
      totals[i] += weight;
    });
  }
  across_panel([&](int i, std::int64_t at) TREADLE_INLINE_LAMBDA {
    store(softmax.total + at, multiply_add(load<F32>(softmax.total + at), factors[i], totals[i]));
  });
  for (float* line = softmax.sums; line < softmax.sums + softmax.width * kPanel; line += kPanel) {
    across_panel([&](int i, std::int64_t at)
                     TREADLE_INLINE_LAMBDA { store(line + at, load<F32>(line + at) * factors[i]); });
  }
}

void weigh_row(float* scores, std::int64_t keys, const RunningSoftmax& softmax) {
  const auto scores_at = [&](std::int64_t at)
                             TREADLE_INLINE_LAMBDA { return keep_first(keys - at, load<F32>(scores + at), kHidden); };
  const float before = *softmax.largest;
  F32 largest = splat(before);
  for (std::int64_t at = 0; at < keys; at += kLanes) largest = kLarger(largest, scores_at(at));
  *softmax.largest = reduce(largest, kLarger);
  const F32 shift = shift_for(splat(*softmax.largest));
  F32 total{};
  for (std::int64_t at = 0; at < keys; at += kLanes) {
    const F32 weights = exp_of_negative(scores_at(at) - shift);
    store(scores + at, weights);
    total += weights;
  }
  const F32 factor = exp_of_negative(before - shift);
  *softmax.total = *softmax.total * factor[0] + reduce(total, kAdd);
  for (std::int64_t at = 0; at < softmax.width; at += kLanes)
    store(softmax.sums + at, load<F32>(softmax.sums + at) * factor);
}

void differentiate(AttentionTile scores, float* gradients, std::int64_t keys, const float* log_totals,
                   const float* means) {
  for (std::int64_t lane = 0; lane < kPanel; lane += kLanes) {
    const F32 shift = shift_for(load<F32>(log_totals + lane));
    const F32 mean = load<F32>(means + lane);
    for (std::int64_t at = lane; at < keys * scores.stride; at += scores.stride) {
      const F32 weight = exp_of_negative(load<F32>(scores.data + at) - shift);
      store(scores.data + at, weight);
      store(gradients + at, weight * (load<F32>(gradients + at) - mean));
    }
  }
}

constexpr AttentionKernels kKernels{kPanel,    multiply,   multiply_nonzero, dot_rows,  load_rows,    transpose,
                                    is_finite, add_scaled, add_distances,    dot,       add_dots,     spread_dots,
                                    cap,       uncap,      weigh_panel,      weigh_row, differentiate};

}  // namespace
}  // namespace tiled

constinit const AttentionKernels kAttentionKernels = tiled::kKernels;

}  // namespace treadle::cpu_backend::TREADLE_ISA
