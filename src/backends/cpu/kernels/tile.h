#pragma once

// What the float and the quantised products, and attention, have in common.

#include "backends/cpu/isa/product.h"
#include "backends/cpu/kernels/lanes.h"

namespace treadle::cpu_backend::TREADLE_ISA {

inline constexpr std::int64_t kLineBytes = 64;
inline constexpr std::int64_t kTileRows = kTilePanels * kLanes;

/// Fetches a Prefetch a few lines at a time, taking its streams in turn.
class Prefetcher {
 public:
  TREADLE_INLINE explicit Prefetcher(const Prefetch& plan) : plan_(plan), end_(plan.count > 0 ? plan.bytes : 0) {}

  TREADLE_INLINE std::int64_t lines() const { return plan_.count * ((end_ + kLineBytes - 1) / kLineBytes); }

  TREADLE_INLINE void fetch_line() {
    if (offset_ >= end_) return;
    __builtin_prefetch(plan_.streams[stream_] + offset_);
    if (++stream_ == plan_.count) {
      stream_ = 0;
      offset_ += kLineBytes;
    }
  }

  TREADLE_INLINE void fetch_lines(std::int64_t count) {
    for (; count > 0 && offset_ < end_; --count) fetch_line();
  }

 private:
  const Prefetch& plan_;
  std::int64_t end_;
  std::int64_t offset_ = 0;
  int stream_ = 0;
};

template <std::int64_t kBytes>
TREADLE_INLINE void prefetch_bytes(const void* start) {
  TREADLE_UNROLL
  for (std::int64_t at = 0; at < kBytes; at += kLineBytes)
    __builtin_prefetch(static_cast<const std::byte*>(start) + at);
}

/// A vector that is aligned. The compiler would otherwise load it again for each use.
TREADLE_INLINE F32 load_once(const float* source) { return *reinterpret_cast<const volatile F32*>(source); }

/// Calls visit(token, panel), unrolled.
template <int kTokens, int kPanels, class Visit>
TREADLE_INLINE void for_each_in_tile(Visit visit) {
  TREADLE_UNROLL
  for (int token = 0; token < kTokens; ++token) {
    TREADLE_UNROLL
    for (int panel = 0; panel < kPanels; ++panel) visit(token, panel);
  }
}

/// The float sums of a register tile: kPanels vectors of rows for each of kTokens tokens.
template <int kTokens, int kPanels = kTilePanels>
struct Sums {
  F32 values[kTokens][kPanels];

  template <class Visit>
  TREADLE_INLINE void for_each(Visit visit) {
    for_each_in_tile<kTokens, kPanels>([&](int token, int panel)
                                           TREADLE_INLINE_LAMBDA { visit(token, panel, values[token][panel]); });
  }

  TREADLE_INLINE void clear() {
    for_each([](int /*token*/, int /*panel*/, F32& sum) TREADLE_INLINE_LAMBDA { sum = F32{}; });
  }

  TREADLE_INLINE void read(const float* source, std::int64_t stride) {
    for_each([&](int token, int panel, F32& sum)
                 TREADLE_INLINE_LAMBDA { sum = load<F32>(source + token * stride + panel * kLanes); });
  }

  TREADLE_INLINE void write(float* destination, std::int64_t stride) {
    for_each([&](int token, int panel, F32& sum)
                 TREADLE_INLINE_LAMBDA { store(destination + token * stride + panel * kLanes, sum); });
  }

  /// For a later read() or write().
  TREADLE_INLINE static void prefetch(const float* place, std::int64_t stride) {
    TREADLE_UNROLL
    for (int token = 0; token < kTokens; ++token) prefetch_bytes<kPanels * sizeof(F32)>(place + token * stride);
  }

  /// Adds weight(panel) * x[token * stride] to each.
  template <class Weight>
  TREADLE_INLINE void add_products(Weight weight, const float* x, std::int64_t stride) {
    F32 weights[kPanels];
    TREADLE_UNROLL
    for (int panel = 0; panel < kPanels; ++panel) weights[panel] = weight(panel);
    for_each([&](int token, int panel, F32& sum)
                 TREADLE_INLINE_LAMBDA { sum = multiply_add(weights[panel], splat(x[token * stride]), sum); });
  }
};

/// Asks for the `bytes` of each stream that come before those which the loop fetches ahead.
TREADLE_INLINE void start_streams(const StreamCall& call, std::int64_t bytes) {
  for (std::int64_t at = 0; call.first && at < bytes; at += kLineBytes) {
    for (int panel = 0; panel < call.panels; ++panel) __builtin_prefetch(call.weights + panel * call.panel_stride + at);
  }
}

/// The sums of a StreamCall. They are kept in memory, so that one loop serves any number of tokens.
class StreamSums {
 public:
  TREADLE_INLINE explicit StreamSums(const StreamCall& call) : call_(call), tokens_(call.tokens) {
    for (int index = 0; index < call.panels * tokens_; ++index) sums_[index] = F32{};
  }

  /// Calls add(sums) on kSome sums, counted over panels and then tokens.
  template <int kSome, class Add>
  TREADLE_INLINE void update_some(std::int64_t first, Add add) {
    Sums<kSome, 1> sums;
    sums.for_each([&](int index, int /*panel*/, F32& sum) TREADLE_INLINE_LAMBDA { sum = sums_[first + index]; });
    add(sums);
    sums.for_each([&](int index, int /*panel*/, F32& sum) TREADLE_INLINE_LAMBDA { sums_[first + index] = sum; });
  }

  /// Calls add(sums, first token) on a panel's sums, several at a time where it can, so that their chains of operations
  /// overlap.
  template <int kSome = kTuned ? 4 : 1, class Add>
  TREADLE_INLINE void update(std::int64_t panel, Add add, std::int64_t token = 0) {
    for (; token + kSome <= tokens_; token += kSome) {
      update_some<kSome>(panel * tokens_ + token, [&](auto& sums) TREADLE_INLINE_LAMBDA { add(sums, token); });
    }
    if constexpr (kSome > 1) update<1>(panel, add, token);
  }

  TREADLE_INLINE void write() const {
    for (int panel = 0; panel < call_.panels; ++panel) {
      for (int token = 0; token < tokens_; ++token) {
        store(call_.sums + token * call_.sums_token_stride + panel * call_.sums_panel_stride,
              sums_[panel * tokens_ + token]);
      }
    }
  }

 private:
  const StreamCall& call_;
  std::int64_t tokens_;
  F32 sums_[kMostStreamSums];
};

template <class Tile, int kPanels>
void multiply_panels(const TileCall& call) {
  using Activations = typename Tile::Activations;
  const auto* weights = reinterpret_cast<const typename Tile::Weights*>(call.weights);
  Prefetcher next(call.next);
  const std::int64_t all_steps = (call.tokens + Tile::kTokens - 1) / Tile::kTokens * call.steps;
  const std::int64_t lines_per_step = (next.lines() + all_steps - 1) / all_steps;

  const std::byte* tile = call.activations;
  for (std::int64_t token = 0; token < call.tokens; token += Tile::kTokens, tile += call.tile_stride) {
    const std::byte* next_tile = token + Tile::kTokens < call.tokens ? tile + call.tile_stride : call.activations;
    with_constant<Tile::kTokens>(least(Tile::kTokens, call.tokens - token), [&]<int kTokens>() TREADLE_INLINE_LAMBDA {
      float* stored = call.sums + token * call.sums_stride;
      Sums<kTokens, kPanels> sums;
      sums.clear();
      sums.prefetch(stored + kTokens * call.sums_stride, call.sums_stride);
      if (!call.first) sums.read(stored, call.sums_stride);
      for (std::int64_t step = 0; step < call.steps; ++step) {
        const std::int64_t offset = step * Tile::kTokens * std::int64_t{sizeof(Activations)};
        next.fetch_lines(lines_per_step);
        prefetch_bytes<kTokens * sizeof(Activations)>(next_tile + offset);
        Tile::add_step(sums, weights + step * Tile::kPanels, reinterpret_cast<const Activations*>(tile + offset));
      }
      sums.write(stored, call.sums_stride);
    });
  }
}

/// Runs a TileCall. A Tile has the types Weights and Activations of one step, kTokens, kPanels, and add_step().
template <class Tile>
void multiply_tiles(const TileCall& call) {
  with_constant<Tile::kPanels>(call.panels, [&]<int kPanels>() { multiply_panels<Tile, kPanels>(call); });
}

}  // namespace treadle::cpu_backend::TREADLE_ISA
