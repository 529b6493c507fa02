// Products with f32, f16 and bf16 weights. Each sum is one chain of multiply-adds along the inner dimension.

#include "backends/cpu/kernels/tables.h"
#include "backends/cpu/kernels/tile.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

struct FloatTile {
  static constexpr int kTokens = kFloatWeightTile.tokens;
  static constexpr int kPanels = kFloatWeightTile.panels;

  struct Weights {
    F32 values[kStep];
  };

  struct Activations {
    float values[kStep];
  };

  template <int kSome, int kSomePanels>
  TREADLE_INLINE static void add_step(Sums<kSome, kSomePanels>& sums, const Weights* weights,
                                      const Activations* activations) {
    const auto* x = reinterpret_cast<const float*>(activations);
#pragma GCC unroll 2
    for (int k = 0; k < kStep; ++k) {
      sums.add_products([&](int panel) TREADLE_INLINE_LAMBDA { return weights[panel].values[k]; }, x + k, kStep);
    }
  }
};

void prepare(const float* x, std::int64_t width, std::byte* activations, std::int64_t stride) {
  for (std::int64_t first = 0; first < width; first += kStep, activations += stride) {
    TREADLE_UNROLL
    for (std::int64_t k = 0; k < kStep; k += kLanes) {
      store(activations + k * sizeof(float), load_some(x + first + k, width - first - k));
    }
  }
}

template <DType kType>
constexpr std::int64_t kVectorBytes = kLanes * kFloatBytes<kType>;

template <DType kType>
void unpack(const std::byte* panel, std::int64_t steps, std::byte* unpacked) {
  auto* weights = reinterpret_cast<FloatTile::Weights*>(unpacked);
  for (std::int64_t step = 0; step < steps; ++step, weights += FloatTile::kPanels) {
#pragma GCC unroll 4
    for (F32& value : weights->values) {
      value = load_floats<kType>(panel);
      panel += kVectorBytes<kType>;
    }
  }
}

template <DType kType>
void multiply_streams(const StreamCall& call) {
  // Short enough a chain of multiply-adds for the core to overlap it with the next token's or panel's.
  constexpr std::int64_t kRun = 8;
  const std::int64_t ahead = call.ahead_bytes;
  start_streams(call, ahead);
  StreamSums all(call);
  for (std::int64_t first = 0; first < call.steps * kStep; first += kRun) {
    const float* x =
        reinterpret_cast<const float*>(call.activations) + first / kStep * kStep * call.tokens + first % kStep;
    const std::byte* stored = call.weights + first * kVectorBytes<kType>;
    for (int panel = 0; panel < call.panels; ++panel, stored += call.panel_stride) {
      prefetch_bytes<kRun * kVectorBytes<kType>>(stored + ahead);
      F32 weights[kRun];
      TREADLE_UNROLL
      for (int k = 0; k < kRun; ++k) weights[k] = load_floats<kType>(stored + k * kVectorBytes<kType>);
      all.update(panel, [&](auto& sums, std::int64_t token) TREADLE_INLINE_LAMBDA {
        TREADLE_UNROLL
        for (int k = 0; k < kRun; ++k) {
          sums.add_products([&](int /*panel*/) TREADLE_INLINE_LAMBDA { return weights[k]; }, x + token * kStep + k,
                            kStep);
        }
      });
    }
  }
  all.write();
}

constexpr std::int64_t kInPlaceRun = 8;

/// One tile of an InPlaceCall, from panel `first` on. With each run of columns it fetches `pace` bytes at `ahead`.
template <int kTokens, int kPanels>
TREADLE_INLINE void multiply_tile_in_place(const InPlaceCall& call, std::int64_t first, const std::byte*& ahead,
                                           std::int64_t pace) {
  const std::int64_t width = call.steps * kStep;
  const float* weights = reinterpret_cast<const float*>(call.weights) + first * width * kLanes;
  Sums<kTokens, kPanels> sums;
  sums.clear();
  sums.prefetch(call.sums + first * kLanes, call.sums_stride);
  for (const float* x = call.x; x < call.x + width; x += kInPlaceRun, weights += kInPlaceRun * kLanes, ahead += pace) {
    __builtin_prefetch(ahead, 0, 2);
    const float* rows[kTokens];
    const float* panels[kPanels];
    TREADLE_UNROLL
    for (int token = 0; token < kTokens; ++token) rows[token] = opaque(x + token * width);
    TREADLE_UNROLL
    for (int panel = 0; panel < kPanels; ++panel) panels[panel] = opaque(weights + panel * width * kLanes);
    TREADLE_UNROLL
    for (int k = 0; k < kInPlaceRun; ++k) {
      F32 own[kPanels];
      TREADLE_UNROLL
      for (int panel = 0; panel < kPanels; ++panel) own[panel] = load_once(panels[panel] + k * kLanes);
      sums.for_each([&](int token, int panel, F32& sum)
                        TREADLE_INLINE_LAMBDA { sum = multiply_add(own[panel], splat(rows[token][k]), sum); });
    }
  }
  sums.write(call.sums + first * kLanes, call.sums_stride);
}

void multiply_in_place(const InPlaceCall& call) {
  constexpr int kPanels = FloatTile::kPanels;
  // The tokens that come next are fetched a little with each run.
  const auto* ahead = reinterpret_cast<const std::byte*>(call.x + call.tokens * call.steps * kStep);
  const std::int64_t pace = FloatTile::kTokens * kInPlaceRun * std::int64_t{sizeof(float)} * kPanels / call.panels + 1;
  with_constant<FloatTile::kTokens>(call.tokens, [&]<int kTokens>() TREADLE_INLINE_LAMBDA {
    for (std::int64_t first = 0; first < call.panels; first += kPanels) {
      with_constant<kPanels>(least(kPanels, call.panels - first), [&]<int kSome>() TREADLE_INLINE_LAMBDA {
        multiply_tile_in_place<kTokens, kSome>(call, first, ahead, pace);
      });
    }
  });
}

template <DType kType>
constexpr ProductKernels kKernels{
    .layout = {kLanes, kStep, kStep * kFloatBytes<kType>, 0, kType == DType::f32 ? 0 : 2 * kStep, 2},
    .tile_panels = FloatTile::kPanels,
    .tile_tokens = FloatTile::kTokens,
    .activation_bytes = sizeof(FloatTile::Activations),
    .unpacked_bytes = sizeof(FloatTile::Weights),
    .chunk_steps = kFloatChunkBytes / (FloatTile::kPanels * sizeof(FloatTile::Weights)),
    .prepare = prepare,
    .unpack = unpack<kType>,
    .multiply_tiles = multiply_tiles<FloatTile>,
    .multiply_streams = multiply_streams<kType>,
    .multiply_in_place = kType == DType::f32 ? multiply_in_place : nullptr,
};

}  // namespace

const ProductKernels& float_product(DType weight) {
  if (weight == DType::f32) return kKernels<DType::f32>;
  return weight == DType::f16 ? kKernels<DType::f16> : kKernels<DType::bf16>;
}

}  // namespace treadle::cpu_backend::TREADLE_ISA
