// Attention over one segment of keys. Both products are float tiles that read the cache as it is stored: lanes are keys
// for the scores, and channels for the values. A row's arithmetic does not depend on the other rows of its tile.

#include "backends/cpu/isa/paged_attention.h"

#include "backends/cpu/kernels/elementary.h"
#include "backends/cpu/kernels/tables.h"
#include "backends/cpu/kernels/unit.h"
#include "formats/basic_blocks.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

constexpr int kRows = kFloatTileTokens;
static_assert(kPageTokens % kTileRows == 0 && kStep % kTileRows == 0);

template <DType kType>
struct FloatCache {
  static constexpr std::int64_t kStepBytes = kStep * kFloatBytes<kType>;

  TREADLE_INLINE static std::int64_t bytes(std::int64_t channels) { return channels * kFloatBytes<kType>; }

  /// One channel of each key of a panel.
  TREADLE_INLINE static F32 keys(const std::byte* panel, std::int64_t channel) {
    return load_floats<kType>(panel + bytes(channel) * kLanes);
  }

  /// kLanes channels of one value, from `channel` on within the step that starts at `step`.
  TREADLE_INLINE static F32 values(const std::byte* step, std::int64_t channel) {
    return load_floats<kType>(step + bytes(channel));
  }
};

struct Q8Cache {
  static constexpr std::int64_t kStepBytes = sizeof(BlockQ8_0);

  TREADLE_INLINE static std::int64_t bytes(std::int64_t channels) { return channels / kStep * kStepBytes; }

  TREADLE_INLINE static F32 keys(const std::byte* panel, std::int64_t channel) {
    const Unit<BlockQ8_0> unit(panel + (channel >> 5) * kStepBytes * kLanes);
    const U32 codes = unit.word(&BlockQ8_0::codes, (channel & 31) >> 2);
    return unit.f16(&BlockQ8_0::scale) * to_floats(signed_byte(codes, static_cast<int>(channel & 3)));
  }

  TREADLE_INLINE static F32 values(const std::byte* step, std::int64_t channel) {
    const U32 scales = splat(load<std::uint16_t>(step + offsetof(BlockQ8_0, scale)) * 0x10001U);
    return load_f16(&scales) * to_floats(load_i8(step + offsetof(BlockQ8_0, codes) + channel));
  }
};

using Scores = float[kRows][kSegmentKeys];

template <class Cache, int kSome>
void score(const SegmentCall& call, KeyRange keys, Scores& scores) {
  const std::int64_t head_dim = call.head_dim;
  const std::int64_t panel_bytes = (head_dim + kStep - 1) / kStep * Cache::kStepBytes * kLanes;
  Prefetcher next(call.during_keys);
  for (std::int64_t key = keys.first / kTileRows * kTileRows; key < keys.end; key += kTileRows) {
    const std::byte* panels = call.keys[key / kPageTokens] + key % kPageTokens / kLanes * panel_bytes;
    Sums<kSome> sums;
    sums.clear();
    for (std::int64_t channel = 0; channel < head_dim; ++channel) {
      next.fetch_line();
      sums.add_products([&](int panel)
                            TREADLE_INLINE_LAMBDA { return Cache::keys(panels + panel * panel_bytes, channel); },
                        call.queries + channel * kRows, 1);
    }
    sums.write(&scores[0][key], kSegmentKeys);
  }
}

void cap(float* scores, KeyRange keys, float limit) {
  const float inverse = 1 / limit;
  for (std::int64_t key = keys.first / kLanes * kLanes; key < keys.end; key += kLanes) {
    store(scores + key, tanh(load<F32>(scores + key) * inverse) * limit);
  }
}

void add_bias(float* scores, KeyRange keys, const DistanceBias& bias) {
  for (std::int64_t key = keys.first; key < keys.end; ++key) {
    scores[key] += bias.terms[least(bias.distance - key, bias.farthest) * bias.stride];
  }
}

/// Turns a row's first `visible` scores into weights.
void weigh(float* scores, std::int64_t visible, float* partial) {
  const std::int64_t whole = visible / kLanes * kLanes;
  F32 largest = splat(scores[0]);
  for (std::int64_t key = 0; key < whole; key += kLanes) largest = kLarger(load<F32>(scores + key), largest);
  if (whole < visible) largest = kLarger(keep_first(visible - whole, load<F32>(scores + whole), scores[0]), largest);
  const float shift = reduce(largest, kLarger);

  const auto weights = [&](std::int64_t key)
                           TREADLE_INLINE_LAMBDA { return exp_of_negative(load<F32>(scores + key) - shift); };
  F32 total{};
  const auto keep = [&](std::int64_t key, F32 weight) TREADLE_INLINE_LAMBDA {
    total += weight;
    store(scores + key, weight);
  };
  for (std::int64_t key = 0; key < whole; key += kLanes) keep(key, weights(key));
  if (whole < visible) keep(whole, keep_first(visible - whole, weights(whole), 0));
  partial[PartialLayout::kLargest] = shift;
  partial[PartialLayout::kTotal] = reduce(total, kAdd);
}

template <class Cache, int kSome>
void mix(const SegmentCall& call, KeyRange shared, KeyRange keys, const Scores& weights) {
  const std::int64_t row_bytes = Cache::bytes(call.head_dim);
  Prefetcher next(call.during_values);
  for (std::int64_t first = 0; first < call.head_dim; first += kTileRows) {
    const std::int64_t step_offset = Cache::bytes(first / kStep * kStep);
    const std::int64_t channel = first % kStep;
    Sums<kSome> sums;
    sums.clear();
    for (std::int64_t key = keys.first; key < keys.end;) {
      const std::int64_t slot = key % kPageTokens;
      const std::byte* row = call.values[key / kPageTokens] + slot * row_bytes + step_offset;
      std::int64_t stride = row_bytes;
      const std::int64_t end = least(keys.end, key - slot + kPageTokens);
      // A last tile that would read past the end of the rows reads a padded copy.
      std::byte padded[kPageTokens][Cache::kStepBytes];
      if (first + kTileRows > call.head_dim) {
        __builtin_memset(padded, 0, sizeof padded);
        for (std::int64_t i = 0; i < end - key; ++i)
          __builtin_memcpy(padded[i], row + i * stride, row_bytes - step_offset);
        row = reinterpret_cast<const std::byte*>(padded);
        stride = Cache::kStepBytes;
      }
      const auto values = [&](int panel) TREADLE_INLINE_LAMBDA { return Cache::values(row, channel + panel * kLanes); };
      // A weight of zero would not keep out the infinite value of a key that the row does not see.
      const auto add_where_visible = [&](std::int64_t until) TREADLE_INLINE_LAMBDA {
        for (; key < until; ++key, row += stride) {
          sums.for_each([&](int own, int panel, F32& sum) TREADLE_INLINE_LAMBDA {
            if (key < call.visible[own].first || key >= call.visible[own].end) return;
            sum = multiply_add(values(panel), splat(weights[own][key]), sum);
          });
        }
      };
      if (key < shared.first) [[unlikely]]
        add_where_visible(least(end, shared.first));
      for (const std::int64_t shared_end = least(end, shared.end); key < shared_end; ++key, row += stride) {
        next.fetch_line();
        sums.add_products(values, reinterpret_cast<const float*>(weights) + key, kSegmentKeys);
      }
      add_where_visible(end);
    }
    sums.write(call.partials + PartialLayout::kValues + first, call.partial_stride);
  }
}

template <class Cache>
void attend(const SegmentCall& call) {
  // What some row sees, and what all do.
  KeyRange keys = call.visible[0];
  KeyRange shared = keys;
  for (int row = 1; row < call.rows; ++row) {
    const KeyRange own = call.visible[row];
    keys = {least(keys.first, own.first), kLarger(keys.end, own.end)};
    shared = {kLarger(shared.first, own.first), least(shared.end, own.end)};
  }
  alignas(64) Scores scores;
  with_constant<kRows>(call.rows, [&]<int kSome>() TREADLE_INLINE_LAMBDA { score<Cache, kSome>(call, keys, scores); });
  for (int row = 0; row < call.rows; ++row) {
    const KeyRange own = call.visible[row];
    if (call.soft_cap > 0) cap(scores[row], own, call.soft_cap);
    if (call.biases != nullptr) add_bias(scores[row], own, call.biases[row]);
    // Weighing starts with a whole vector, in which the keys before the window get no weight.
    const std::int64_t start = own.first / kLanes * kLanes;
    for (std::int64_t key = start; key < own.first; ++key) scores[row][key] = -kInfinity;
    weigh(scores[row] + start, own.end - start, call.partials + row * call.partial_stride);
  }
  with_constant<kRows>(call.rows,
                       [&]<int kSome>() TREADLE_INLINE_LAMBDA { mix<Cache, kSome>(call, shared, keys, scores); });
}

void merge(float* so_far, const float* next, std::int64_t head_dim) {
  const float before = so_far[PartialLayout::kLargest];
  const float added = next[PartialLayout::kLargest];
  // The part with the lower scores is scaled down to the other.
  const F32 lower = exp_of_negative(splat(-__builtin_fabsf(before - added)));
  const float* kept = added > before ? next : so_far;
  const float* scaled = added > before ? so_far : next;
  so_far[PartialLayout::kTotal] = scaled[PartialLayout::kTotal] * lower[0] + kept[PartialLayout::kTotal];
  so_far[PartialLayout::kLargest] = kept[PartialLayout::kLargest];
  for (std::int64_t at = PartialLayout::kValues; at < PartialLayout::kValues + head_dim; at += kLanes) {
    store(so_far + at, multiply_add(load<F32>(scaled + at), lower, load<F32>(kept + at)));
  }
}

template <class Cache>
constexpr PagedAttentionKernels kKernels{kRows, attend<Cache>, merge};

}  // namespace

const PagedAttentionKernels& paged_attention_kernels(DType cache) {
  if (cache == DType::q8_0) return kKernels<Q8Cache>;
  if (cache == DType::f32) return kKernels<FloatCache<DType::f32>>;
  return cache == DType::f16 ? kKernels<FloatCache<DType::f16>> : kKernels<FloatCache<DType::bf16>>;
}

}  // namespace treadle::cpu_backend::TREADLE_ISA
