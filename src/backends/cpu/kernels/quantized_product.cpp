// Products with i8 and block formats: each format's unpacker, composed with the shared tile.

#include "backends/cpu/kernels/signed_tile.h"
#include "backends/cpu/kernels/tables.h"
#include "backends/cpu/kernels/unpack_basic.h"
#include "backends/cpu/kernels/unpack_grid.h"
#include "backends/cpu/kernels/unpack_k.h"
#include "backends/cpu/kernels/unpack_table.h"
#include "formats/all_blocks.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

template <class Format>
struct Product {
  using Tile = typename Format::Tile;
  using Weights = typename Tile::Weights;
  using Unpacked = typename TileFor<Tile>::Weights;
  static constexpr Coding kCoding = Format::kCoding;
  static constexpr int kUnitSteps = Format::Block::kSize / kStep;
  static constexpr std::int64_t kUnitBytes = sizeof(typename Format::Block) * kLanes;
  /// About 20 kB, which leaves room in the first-level cache for the packed chunk that comes next.
  static constexpr int kChunkSteps = (std::is_same_v<Unpacked, Weights> ? 64 : 32) / (kLanes * Tile::kPanels) * 8;

  TREADLE_INLINE static void unpack_step(const std::byte* data, int step, Weights& weights) {
    const typename Format::Unit unit(data);
    TREADLE_UNROLL
    for (int quad = 0; quad < kQuads; ++quad) weights.codes[quad] = Format::codes(unit, step * int{kStep} + 4 * quad);
    TREADLE_UNROLL
    for (int group = 0; group < Tile::kGroups; ++group)
      weights.groups[group] = Format::group(unit, step * Tile::kGroups + group);
  }

  /// Unrolling makes every shift and offset a constant, which is worth its build time only where speed matters.
  template <class Visit>
  TREADLE_INLINE static void for_each_step(Visit visit) {
    if constexpr (kTuned && kCoding.unrolled) {
      TREADLE_UNROLL
      for (int step = 0; step < kUnitSteps; ++step) visit(step);
    } else {
#pragma GCC unroll 1
      for (int step = 0; step < kUnitSteps; ++step) visit(step);
    }
  }

  static void unpack(const std::byte* __restrict panel, std::int64_t steps, std::byte* __restrict unpacked) {
    auto* tiles = reinterpret_cast<Unpacked*>(unpacked);
    for (std::int64_t first = 0; first < steps; first += kUnitSteps, panel += kUnitBytes) {
      for_each_step([&](int step) TREADLE_INLINE_LAMBDA {
        Unpacked& place = tiles[(first + step) * Tile::kPanels];
        if constexpr (std::is_same_v<Unpacked, Weights>) {
          unpack_step(panel, step, place);
        } else {
          Weights weights;
          unpack_step(panel, step, weights);
          place = Unpacked(weights);
        }
      });
    }
  }

  /// Calls visit(unit, its first step, panel, fetch) for each unit; `visit` calls fetch() once for each step.
  template <class Visit>
  TREADLE_INLINE static void for_each_unit(const StreamCall& call, Visit visit) {
    constexpr std::int64_t kStepBytes = kUnitBytes / kUnitSteps;
    const std::int64_t stride = call.panel_stride;
    const std::int64_t span = call.panels * stride;
    const std::byte* ahead = call.weights + (kUnitSteps > 1 ? kUnitBytes : 0) + call.ahead_bytes;
    start_streams(call, ahead - call.weights);
    std::int64_t stream = 0;
    // The streams are fetched in turn, a step's bytes each, even while a unit of many steps is read from one.
    const auto fetch = [&]() TREADLE_INLINE_LAMBDA {
      prefetch_bytes<kStepBytes>(opaque(ahead + stream));
      stream += stride;
      ahead += stream == span ? kStepBytes : 0;
      stream = stream == span ? 0 : stream;
    };
    for (std::int64_t first = 0; first < call.steps; first += kUnitSteps) {
      const std::byte* unit = call.weights + first / kUnitSteps * kUnitBytes;
      for (int panel = 0; panel < call.panels; ++panel, unit += stride) visit(unit, first, panel, fetch);
    }
  }

  static void multiply_streams(const StreamCall& call) {
    const auto* x = reinterpret_cast<const ActivationStep*>(call.activations);
    const std::int64_t tokens = call.tokens;
    StreamSums all(call);
    if (kTuned && tokens == 1) {
      for_each_unit(call, [&](const std::byte* unit, std::int64_t first, int panel, auto& fetch) TREADLE_INLINE_LAMBDA {
        all.update_some<1>(panel, [&](Sums<1, 1>& sums) TREADLE_INLINE_LAMBDA {
          const ActivationStep* own = opaque(x + first);
          for_each_step([&](int step) TREADLE_INLINE_LAMBDA {
            fetch();
            Weights weights;
            unpack_step(unit, step, weights);
            Tile::add_step(sums, &weights, own + step);
          });
        });
      });
    } else {
      for_each_unit(call, [&](const std::byte* unit, std::int64_t first, int panel, auto& fetch) TREADLE_INLINE_LAMBDA {
        const ActivationStep* own = opaque(x + first * tokens);
        for_each_step([&](int step) TREADLE_INLINE_LAMBDA {
          fetch();
          Weights weights;
          unpack_step(unit, step, weights);
          all.update(panel, [&](auto& sums, std::int64_t token)
                                TREADLE_INLINE_LAMBDA { Tile::add_step(sums, &weights, own + token); });
          own = opaque(own + tokens);
        });
      });
    }
    all.write();
  }
};

/// Formats that share an instance share their prepared activations too.
template <int kOffset, int kGroups>
void prepare(const float* x, std::int64_t width, std::byte* activations, std::int64_t stride) {
  quantize_activations(x, width, activations, stride, kOffset, kGroups);
}

template <class Format, class Own = Product<Format>>
constexpr ProductKernels kKernels{
    .layout = {kLanes, Format::Block::kSize, sizeof(typename Format::Block), Own::kCoding.narrow_begin,
               Own::kCoding.narrow_end, Own::kCoding.narrow_bytes},
    .tile_panels = Own::Tile::kPanels,
    .tile_tokens = Own::Tile::kTokens,
    .activation_bytes = sizeof(ActivationStep),
    .unpacked_bytes = sizeof(typename Own::Unpacked),
    .chunk_steps = Own::kChunkSteps,
    .prepare = prepare<Own::kCoding.offset, Own::kCoding.groups>,
    .unpack = Own::unpack,
    .multiply_tiles = multiply_tiles<TileFor<typename Own::Tile>>,
    .multiply_streams = Own::multiply_streams,
};

template <class... Formats>
const ProductKernels& kernels_at(const std::tuple<Formats...>& /*formats*/, int index) {
  static constexpr const ProductKernels* kAll[] = {&kKernels<Unpack<typename Formats::Block>>...};
  return *kAll[index];
}

}  // namespace

const ProductKernels& quantized_product(DType weight) {
  if (weight == DType::i8) return kKernels<Unpack<StepOfI8>>;
  if (weight < DType::q4_0) __builtin_trap();
  return kernels_at(kBlockFormats, static_cast<int>(weight) - static_cast<int>(DType::q4_0));
}

}  // namespace treadle::cpu_backend::TREADLE_ISA
