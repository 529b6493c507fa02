#include "backends/cpu/kernels/loops.h"
#include "backends/cpu/kernels/tables.h"
#include "backends/cpu/kernels/windows.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

constexpr std::int64_t kPanelWidth = kTilePanels * kLanes;

TREADLE_INLINE std::int64_t taps_of(const WindowRange& range) {
  return std::int64_t{range.down.kernel} * range.across.kernel;
}

/// One tap of one vector of windows, in each plane that a block has it for.
struct PatchRun {
  std::int64_t planes;
  std::int64_t lanes;
  std::int64_t in_planes;
  std::int64_t planes_step;
  std::int64_t in_patches;
  std::int64_t patches_step;
};

/// Calls visit(Tap, PatchRun) for all of a block.
template <class Visit>
TREADLE_INLINE void for_each_run(const PatchBlock block, Visit visit) {
  const WindowRange& range = block.windows;
  const std::int64_t taps = taps_of(range);
  const std::int64_t pixels = std::int64_t{range.down.size} * range.across.size;
  const std::int64_t first_plane = block.first_row / taps;
  const std::int64_t whole = block.rows / taps;
  const TapCursor first_tap(range, block.first_row % taps);
  for_each_window_vector(range, block.columns, [&](const WindowVector& vector, std::int64_t at) TREADLE_INLINE_LAMBDA {
    PatchRun run{.lanes = block.columns - at,
                 .in_planes = first_plane * pixels,
                 .planes_step = pixels,
                 .in_patches = at / kPanelWidth * block.panel_stride + at % kPanelWidth,
                 .patches_step = taps * block.row_stride};
    const auto visit_taps = [&](auto tap_at) TREADLE_INLINE_LAMBDA {
      TapCursor cursor = first_tap;
      for (std::int64_t row = 0; row < least(taps, block.rows); ++row, run.in_patches += block.row_stride) {
        run.planes = whole * taps + row < block.rows ? whole + 1 : whole;
        visit(tap_at(cursor), run);
        if (cursor.advance()) run.in_planes += pixels;
      }
    };
    if (vector.is_interior()) {
      visit_taps([&](const TapCursor& cursor) TREADLE_INLINE_LAMBDA { return vector.interior_tap(cursor); });
    } else {
      visit_taps([&](const TapCursor& cursor) TREADLE_INLINE_LAMBDA { return vector.tap(cursor); });
    }
  });
}

void gather_patches(const PatchBlock& block, const float* planes, float* patches) {
  for_each_run(block, [&](const Tap tap, const PatchRun run) TREADLE_INLINE_LAMBDA {
    tap.with_reader([&](auto read) TREADLE_INLINE_LAMBDA {
      const auto copy = [&](std::int64_t lanes) TREADLE_INLINE_LAMBDA {
        const float* from = planes + run.in_planes;
        float* to = patches + run.in_patches;
        for (std::int64_t i = 0; i < run.planes; ++i) {
          store_some(to + i * run.patches_step, read(from + i * run.planes_step), lanes);
        }
      };
      if (run.lanes >= kLanes) {
        copy(kLanes);
      } else {
        copy(run.lanes);
      }
    });
  });
}

void add_patches(const PatchBlock& block, const float* patches, float* planes) {
  for_each_run(block, [&](const Tap tap, const PatchRun run) TREADLE_INLINE_LAMBDA {
    for (std::int64_t i = 0; i < run.planes; ++i) {
      tap.add(planes + run.in_planes + i * run.planes_step,
              load_some(patches + run.in_patches + i * run.patches_step, run.lanes));
    }
  });
}

template <class Visit>
TREADLE_INLINE void for_each_plane(Visit visit) {
  TREADLE_UNROLL
  for (int plane = 0; plane < kPlanesAtOnce; ++plane) visit(plane);
}

/// Calls visit(vector, its first window's place in the plane, the windows from there on).
template <class Visit>
TREADLE_INLINE void for_each_place(const WindowRange& range, Visit visit) {
  for_each_window_vector(range, range.count, [&](const WindowVector& vector, std::int64_t at) TREADLE_INLINE_LAMBDA {
    visit(vector, range.first + at, range.count - at);
  });
}

void depthwise_features(const PlaneCall& call) {
  for_each_place(call.windows,
                 [&](const WindowVector& vector, std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
                   F32 sums[kPlanesAtOnce] = {};
                   TapCursor cursor(call.windows);
                   for (std::int64_t tap = 0; tap < taps_of(call.windows); ++tap, cursor.advance()) {
                     vector.tap(cursor).with_reader([&](auto read) TREADLE_INLINE_LAMBDA {
                       for_each_plane([&](int i) TREADLE_INLINE_LAMBDA {
                         sums[i] = multiply_add(read(call.first[i]), splat(call.second[i][tap]), sums[i]);
                       });
                     });
                   }
                   for_each_plane([&](int i) TREADLE_INLINE_LAMBDA { store_some(call.out[i] + at, sums[i], some); });
                 });
}

void depthwise_image(const PlaneCall& call) {
  for_each_place(call.windows,
                 [&](const WindowVector& vector, std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
                   F32 features[kPlanesAtOnce];
                   for (int i = 0; i < call.planes; ++i) features[i] = load_some(call.second[i] + at, some);
                   TapCursor cursor(call.windows);
                   for (std::int64_t index = 0; index < taps_of(call.windows); ++index, cursor.advance()) {
                     const Tap tap = vector.tap(cursor);
                     for (int i = 0; i < call.planes; ++i) tap.add(call.out[i], features[i] * call.first[i][index]);
                   }
                 });
}

void depthwise_weight(const PlaneCall& call) {
  constexpr std::int64_t kTapsAtOnce = 32;
  for (std::int64_t done = 0; done < taps_of(call.windows); done += kTapsAtOnce) {
    const std::int64_t taps = least(kTapsAtOnce, taps_of(call.windows) - done);
    const TapCursor first_tap(call.windows, done);
    F32 sums[kTapsAtOnce][kPlanesAtOnce];
    __builtin_memset(sums, 0, taps * sizeof sums[0]);
    for_each_place(
        call.windows, [&](const WindowVector& vector, std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
          F32 features[kPlanesAtOnce];
          for_each_plane([&](int i) TREADLE_INLINE_LAMBDA { features[i] = load_some(call.second[i] + at, some); });
          TapCursor cursor = first_tap;
          for (std::int64_t tap = 0; tap < taps; ++tap, cursor.advance()) {
            vector.tap(cursor).with_reader([&](auto read) TREADLE_INLINE_LAMBDA {
              for_each_plane([&](int i) TREADLE_INLINE_LAMBDA {
                sums[tap][i] = multiply_add(read(call.first[i]), features[i], sums[tap][i]);
              });
            });
          }
        });
    for (int i = 0; i < call.planes; ++i) {
      for (std::int64_t tap = 0; tap < taps; ++tap) call.out[i][done + tap] += reduce(sums[tap][i], kAdd);
    }
  }
}

/// The largest pixel of each window, and where it is: -1 if there is none.
struct Largest {
  F32 values[kPlanesAtOnce];
  I32 pixels[kPlanesAtOnce];

  template <bool kLocates>
  TREADLE_INLINE void find(const PlaneCall& call, const WindowVector& vector) {
    for_each_plane([&](int i) TREADLE_INLINE_LAMBDA {
      values[i] = splat(-__builtin_inff());
      pixels[i] = I32{} - 1;
    });
    TapCursor cursor(call.windows);
    for (bool done = false; !done; done = cursor.advance()) {
      const Tap tap = vector.tap(cursor);
      tap.with_reader([&](auto read) TREADLE_INLINE_LAMBDA {
        for_each_plane([&](int i) TREADLE_INLINE_LAMBDA {
          const F32 value = read(call.first[i]);
          I32 better = (value > values[i]) | (value != value);  // NOLINT(misc-redundant-expression): NaN
          if constexpr (kLocates) better |= pixels[i] < 0;
          better &= tap.inside;
          values[i] = better < 0 ? value : values[i];
          if constexpr (kLocates) pixels[i] = better < 0 ? as<I32>(tap.pixels) : pixels[i];
        });
      });
    }
  }
};

void max_pool(const PlaneCall& call) {
  for_each_place(
      call.windows, [&](const WindowVector& vector, std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
        Largest largest;
        largest.find<false>(call, vector);
        for_each_plane([&](int i) TREADLE_INLINE_LAMBDA { store_some(call.out[i] + at, largest.values[i], some); });
      });
}

void max_pool_backward(const PlaneCall& call) {
  for_each_place(call.windows,
                 [&](const WindowVector& vector, std::int64_t at, std::int64_t /*some*/) TREADLE_INLINE_LAMBDA {
                   Largest largest;
                   largest.find<true>(call, vector);
                   for (int i = 0; i < call.planes; ++i) {
                     for (int lane = 0; lane < kLanes; ++lane) {
                       if (largest.pixels[i][lane] >= 0)
                         call.out[i][largest.pixels[i][lane]] += call.second[i][at + lane];
                     }
                   }
                 });
}

void blend_rows(const Blend& blend, const float* plane, std::int64_t width, float* out) {
  for_each_vector(width, [&](std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
    F32 sum{};
    for (std::int64_t term = 0; term < blend.terms * blend.stride && blend.sources[term] >= 0; term += blend.stride) {
      sum = multiply_add(load_some(plane + blend.sources[term] * width + at, some), splat(blend.weights[term]), sum);
    }
    store_some(out + at, sum, some);
  });
}

void blend_columns(const Blend& blend, const float* row, std::int64_t count, float* out) {
  for_each_vector(count, [&](std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
    F32 sum{};
    for (std::int64_t term = at; term < blend.terms * blend.stride; term += blend.stride) {
      const U32 values = gather(row - 1, load<U32>(blend.sources + term) + 1);
      sum = multiply_add(as<F32>(values), load<F32>(blend.weights + term), sum);
    }
    store_some(out + at, sum, some);
  });
}

}  // namespace

extern const WinogradKernels kWinogradKernels;

constinit const ImageKernels kImageKernels{
    .gather_patches = gather_patches,
    .add_patches = add_patches,
    .depthwise_features = depthwise_features,
    .depthwise_image = depthwise_image,
    .depthwise_weight = depthwise_weight,
    .max_pool = max_pool,
    .max_pool_backward = max_pool_backward,
    .blend_rows = blend_rows,
    .blend_columns = blend_columns,
    .winograd = &kWinogradKernels,
};

}  // namespace treadle::cpu_backend::TREADLE_ISA
