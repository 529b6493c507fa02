// Each block of a line is folded in the order that isa/reduce.h fixes, whichever way the vectors lie. The blocks are
// then merged in order, floats in f64.

#include "ops/reduce.h"

#include <bit>
#include <cmath>
#include <type_traits>

#include "backends/cpu/folds.h"
#include "backends/cpu/reduce_tiling.h"
#include "backends/cpu/row_values.h"

namespace treadle::cpu_backend {
namespace {

using ops::Reduction;

/// Totals that wait for their other half while the chains are folded crosswise.
constexpr std::int64_t kWaitingRows = std::countr_zero(std::uint64_t{kFoldChains});

Fold fold_of(Reduction reduction) {
  if (reduction == Reduction::sum || reduction == Reduction::mean) return Fold::sum;
  return reduction == Reduction::min || reduction == Reduction::argmin ? Fold::min : Fold::max;
}

/// What a block says of a line. For a strip of lines, each points to an array.
template <class Value>
struct Partial {
  Value* folded;
  /// Where in the block the extreme is; for logsumexp, the sum of exp(x - folded).
  Value* detail;

  Partial operator+(std::int64_t lines) const { return {folded + lines, detail + lines}; }
};

/// `Value` is float or std::int64_t.
template <class Value>
class Reduce final : public CpuKernel {
 public:
  Reduce(const Context& context, const NodeSpec& spec, const FoldLoops<Value>& loops)
      : CpuKernel(context),
        reduction_(spec.op.as<ops::Reduce>()->reduction),
        fold_(fold_of(reduction_)),
        loops_(loops),
        tiling_(tile_reduction(context, spec)),
        partial_count_(tiling_.blocks == 1 ? tiling_.strip : spec.outputs[0].shape.count() * tiling_.blocks),
        partials_(scratch().template add<Value>(2 * partial_count_, tiling_.blocks == 1 ? context.threads : 1)),
        buffer_(scratch().template add<Value>(
            tiling_.is_crosswise ? (1 + kWaitingRows) * tiling_.strip : std::min(tiling_.length, kReducedBlock),
            context.threads)) {}

  void launch(const Launch& launch) const override {
    const Layout& results = tiling_.results.layout();
    const std::int64_t width = results.shape.rank() == 1 ? live_count(launch, tiling_.width) : tiling_.width;
    const std::int64_t across = ceil_divide(width, tiling_.strip);
    const std::int64_t strips = live_rows(launch, results) * across;
    const std::int64_t blocks = tiling_.blocks;
    const auto strip_at = [&](std::int64_t index) {
      const std::int64_t first = index % across * tiling_.strip;
      return Span{index / across, first, std::min(tiling_.strip, width - first)};
    };
    const auto partials_of = [&](Span strip, int thread) {
      Value* start = blocks == 1 ? partials_.in(launch, thread)
                                 : partials_.in(launch) + strip.row * blocks * tiling_.width + strip.first;
      return Partial<Value>{start, start + partial_count_};
    };

    const std::int64_t lines = std::min(tiling_.strip, width);
    const std::int64_t tile_size = lines * std::min(tiling_.length, kReducedBlock);
    for_each_row(context(), strips * blocks, tile_size, [&](std::int64_t index, int thread) {
      const Span strip = strip_at(index / blocks);
      const std::int64_t start = index % blocks * kReducedBlock;
      const Tile tile{launch.inputs[0].host(), strip, start, std::min(kReducedBlock, tiling_.length - start),
                      buffer_.in(launch, thread)};
      const Partial<Value> partials = partials_of(strip, thread) + index % blocks * tiling_.width;
      tiling_.is_crosswise ? fold_across(tile, partials) : fold_along(tile, partials);
      if (blocks == 1) finish(launch, strip, partials);
    });
    if (blocks == 1) return;
    for_each_row(context(), strips, lines * blocks, [&](std::int64_t index, int thread) {
      finish(launch, strip_at(index), partials_of(strip_at(index), thread));
    });
  }

 private:
  static constexpr bool kIsFloat = std::is_same_v<Value, float>;

  struct Tile {
    const std::byte* input;
    Span strip;
    std::int64_t start;
    std::int64_t length;
    Value* buffer;
  };

  bool gives_index() const { return reduction_ == Reduction::argmax || reduction_ == Reduction::argmin; }

  void fold_along(const Tile& tile, Partial<Value> partials) const {
    for (std::int64_t i = 0; i < tile.strip.count; ++i) {
      const Span run{tile.strip.row * tiling_.width + tile.strip.first + i, tile.start, tile.length};
      const Value* x = read_values(tiling_.lines, tile.input, run, tile.buffer);
      partials.folded[i] = loops_.fold(fold_, x, tile.length);
      if (gives_index()) partials.detail[i] = static_cast<Value>(loops_.find(x, partials.folded[i], tile.length));
      if constexpr (kIsFloat) {
        if (reduction_ != Reduction::logsumexp) continue;
        context().isa->reduce->exp_below(x, partials.folded[i], tile.buffer, tile.length);
        partials.detail[i] = loops_.fold(Fold::sum, tile.buffer, tile.length);
      }
    }
  }

  const Value* read_across(const Tile& tile, std::int64_t place) const {
    const Span span{tile.strip.row * tiling_.length + tile.start + place, tile.strip.first, tile.strip.count};
    return read_values(tiling_.crosswise, tile.input, span, tile.buffer);
  }

  /// Folds the chains `first`, `first + step`, ... into `totals`. With `peaks`, the terms are exp(x - peak).
  void fold_chains(const Tile& tile, const Value* peaks, std::int64_t first, std::int64_t step, Value* totals,
                   Value* spare) const {
    const Fold fold = peaks != nullptr ? Fold::sum : fold_;
    const std::int64_t lines = tile.strip.count;
    if (step < kFoldChains && first + step < tile.length) {
      fold_chains(tile, peaks, first, 2 * step, totals, spare);
      fold_chains(tile, peaks, first + step, 2 * step, spare, spare + tiling_.strip);
      loops_.fold_each(fold, totals, spare, lines);
      return;
    }
    std::fill_n(totals, lines, neutral_of<Value>(fold));
    for (std::int64_t place = first; place < tile.length; place += kFoldChains) {
      const Value* x = read_across(tile, place);
      if constexpr (kIsFloat) {
        if (peaks != nullptr) context().isa->reduce->exp_below_each(x, peaks, tile.buffer, lines);
      }
      loops_.fold_each(fold, totals, peaks != nullptr ? tile.buffer : x, lines);
    }
  }

  void fold_across(const Tile& tile, Partial<Value> partials) const {
    Value* spare = tile.buffer + tiling_.strip;
    fold_chains(tile, nullptr, 0, 1, partials.folded, spare);
    if (reduction_ == Reduction::logsumexp) fold_chains(tile, partials.folded, 0, 1, partials.detail, spare);
    for (std::int64_t place = tile.length - 1; gives_index() && place >= 0; --place) {
      loops_.mark(read_across(tile, place), partials.folded, static_cast<Value>(place), partials.detail,
                  tile.strip.count);
    }
  }

  /// The first block of a line that holds its extreme.
  std::int64_t best_block(Partial<Value> line) const {
    std::int64_t best = 0;
    for (std::int64_t block = 1; block < tiling_.blocks && !std::isnan(line.folded[best * tiling_.width]); ++block) {
      const Value held = line.folded[best * tiling_.width];
      const Value next = line.folded[block * tiling_.width];
      if (std::isnan(next) || (fold_ == Fold::max ? next > held : next < held)) best = block;
    }
    return best;
  }

  Value merged(Partial<Value> line) const {
    const std::int64_t end = tiling_.blocks * tiling_.width;
    std::conditional_t<kIsFloat, double, std::int64_t> total = 0;
    if (fold_ == Fold::sum) {
      for (std::int64_t at = 0; at < end; at += tiling_.width) total = plus(total, line.folded[at]);
      return static_cast<Value>(reduction_ == Reduction::mean ? total / tiling_.length : total);
    }
    const Value extreme = line.folded[best_block(line) * tiling_.width];
    if constexpr (kIsFloat) {
      if (reduction_ != Reduction::logsumexp || !std::isfinite(extreme)) return extreme;
      for (std::int64_t at = 0; at < end; at += tiling_.width) {
        if (std::isfinite(line.folded[at])) total += line.detail[at] * std::exp(double{line.folded[at]} - extreme);
      }
      return static_cast<float>(extreme + std::log(total));
    }
    return extreme;
  }

  void finish(const Launch& launch, Span strip, Partial<Value> partials) const {
    std::byte* output = launch.outputs[0].host();
    if (!gives_index()) {
      if (tiling_.blocks > 1 || reduction_ == Reduction::mean || reduction_ == Reduction::logsumexp) {
        for (std::int64_t i = 0; i < strip.count; ++i) partials.folded[i] = merged(partials + i);
      }
      write_values(tiling_.results, output, strip, partials.folded);
      return;
    }
    std::array<std::int64_t, kPiece> places;
    for (std::int64_t done = 0; done < strip.count; done += kPiece) {
      const Span piece{strip.row, strip.first + done, std::min(kPiece, strip.count - done)};
      for (std::int64_t i = 0; i < piece.count; ++i) {
        const Partial<Value> line = partials + done + i;
        const std::int64_t block = best_block(line);
        places[i] = block * kReducedBlock + static_cast<std::int64_t>(line.detail[block * tiling_.width]);
      }
      write_values(tiling_.results, output, piece, places.data());
    }
  }

  Reduction reduction_;
  Fold fold_;
  FoldLoops<Value> loops_;
  ReduceTiling tiling_;
  /// [groups, blocks, width]; or, if there is one block, a strip for each thread.
  std::int64_t partial_count_;
  ScratchPlan::Part<Value> partials_;
  ScratchPlan::Part<Value> buffer_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_reduce(const Context& context, const NodeSpec& spec) {
  if (is_integer(spec.inputs[0].dtype)) return std::make_unique<Reduce<std::int64_t>>(context, spec, kIntegerFolds);
  return std::make_unique<Reduce<float>>(context, spec, context.isa->reduce->floats);
}

}  // namespace treadle::cpu_backend
