// Products with f32, f16 and bf16 weights. Each sum is one chain of multiply-adds along the inner dimension.

#include "backends/cpu/kernels/tables.h"
#include "backends/cpu/kernels/tile.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

struct FloatTile {
  static constexpr int kTokens = kFloatTileTokens;

  struct Weights {
    F32 values[kStep];
  };

  struct Activations {
    float values[kStep];
  };

  template <int kSome>
  TREADLE_INLINE static void add_step(Sums<kSome>& sums, const Weights* weights, const Activations* activations) {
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
  for (std::int64_t step = 0; step < steps; ++step, weights += kTilePanels) {
#pragma GCC unroll 4
    for (F32& value : weights->values) {
      value = load_floats<kType>(panel);
      panel += kVectorBytes<kType>;
    }
  }
}

template <DType kType>
void multiply_one(const std::byte* const* panels, int count, std::int64_t steps, const std::byte* activations,
                  float* stored) {
  constexpr std::int64_t kAhead = 1024;
  constexpr std::int64_t kPerLine = kLineBytes / kVectorBytes<kType>;
  const auto* x = reinterpret_cast<const float*>(activations);
  with_constant<kMaxStreams>(count, [&]<int kPanels>() TREADLE_INLINE_LAMBDA {
    Sums<1, kPanels> sums;
    sums.clear();
    for (std::int64_t k = 0; k < steps * kStep; ++k) {
      sums.add_products(
          [&](int panel) TREADLE_INLINE_LAMBDA {
            const std::byte* weights = panels[panel] + k * kVectorBytes<kType>;
            if (k % kPerLine == 0) __builtin_prefetch(weights + kAhead);
            return load_floats<kType>(weights);
          },
          x + k, 0);
    }
    sums.write(stored, 0);
  });
}

template <DType kType>
constexpr ProductKernels kKernels{
    .layout = {kLanes, kStep, kStep * kFloatBytes<kType>, 0, kType == DType::f32 ? 0 : 2 * kStep, 2},
    .tile_panels = kTilePanels,
    .tile_tokens = FloatTile::kTokens,
    .activation_bytes = sizeof(FloatTile::Activations),
    .unpacked_bytes = sizeof(FloatTile::Weights),
    .chunk_steps = (16 << 10) / (kTilePanels * sizeof(FloatTile::Weights)),
    .prepare = prepare,
    .unpack = unpack<kType>,
    .multiply_tiles = multiply_tiles<FloatTile>,
    .multiply_one = multiply_one<kType>,
};

}  // namespace

const ProductKernels& float_product(DType weight) {
  if (weight == DType::f32) return kKernels<DType::f32>;
  return weight == DType::f16 ? kKernels<DType::f16> : kKernels<DType::bf16>;
}

}  // namespace treadle::cpu_backend::TREADLE_ISA
