#include "backends/cpu/elementwise_kernel.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>
#include <vector>

#include "backends/cpu/isa/elementwise.h"
#include "backends/cpu/isa/move.h"
#include "backends/cpu/rows.h"

namespace treadle::cpu_backend {
namespace {

constexpr std::int64_t kTaskElements = 16 << 10;

/// So many neighbouring rows of a transposed f32 operand share a cache line.
constexpr std::int64_t kTransposedRows = 16;

/// A short run of one value is written so many bytes at a time.
constexpr std::int64_t kSlack = 16;

/// The same columns of consecutive rows. Short rows share a piece, so that they cost no call each.
struct Tile {
  std::int64_t row;
  std::int64_t rows;
  std::int64_t first;
  std::int64_t columns;

  std::int64_t count() const { return rows * columns; }
};

/// A task's room for one operand, and what it last held.
struct Staging {
  alignas(64) std::array<std::byte, kPieceBytes + kSlack> bytes;
  const std::byte* source = nullptr;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
};

/// An operand, and how a tile of it gets to and from the form that the loop works on.
class Operand {
 public:
  Operand(const Context& context, const Layout& layout, NarrowFloats narrow_floats)
      : isa_(context.isa),
        dtype_(layout.dtype),
        size_(block_bytes(dtype_)),
        column_stride_(column_stride(layout) * size_),
        widens_(size_ == 2 && narrow_floats == NarrowFloats::widened) {
    for (int axis = layout.shape.rank() - 2; axis >= 0; --axis) {
      const Axis next{layout.shape[axis], layout.strides[axis] * size_};
      if (next.size <= 1) continue;
      if (axes_.empty() || next.stride != axes_.back().stride * axes_.back().size) axes_.push_back({1, next.stride});
      axes_.back().size *= next.size;
    }
    if (axes_.empty()) axes_.push_back({1, 0});
  }

  /// Of an element as the loop sees it.
  std::int64_t loop_bytes() const { return widens_ ? 4 : size_; }

  bool is_transposed() const { return axes_[0].stride == size_ && column_stride_ > size_; }

  const std::byte* read(const std::byte* base, const Tile& tile, Staging& staging) const {
    const std::byte* source = base + offset(tile.row, tile.first);
    const bool in_one_run = is_one_run(tile);
    if (in_one_run && !widens_) return source;

    // A broadcast operand gives the same tile again and again.
    std::byte* piece = staging.bytes.data();
    const bool is_held = source == staging.source && tile.rows == staging.rows && tile.columns == staging.columns;
    if (is_held && (tile.rows == 1 || axes_.size() == 1)) return piece;
    staging.source = source;
    staging.rows = tile.rows;
    staging.columns = tile.columns;

    std::array<std::byte, kPieceBytes / 2 + kSlack> halves;
    if (!in_one_run) gather(base, tile, widens_ ? halves.data() : piece);
    if (widens_) {
      isa_->rows->widen(dtype_, in_one_run ? source : halves.data(), reinterpret_cast<float*>(piece), tile.count());
    }
    return piece;
  }

  /// Where to compute the piece that write() is then given. An output's rows have no gaps.
  std::byte* target(std::byte* base, const Tile& tile, Staging& staging) const {
    return is_one_run(tile) && !widens_ ? base + offset(tile.row, tile.first) : staging.bytes.data();
  }

  void write(std::byte* base, const Tile& tile, const std::byte* piece) const {
    const bool in_one_run = is_one_run(tile);
    if (in_one_run && !widens_) return;
    const std::int64_t run = in_one_run ? tile.count() : tile.columns;
    for (std::int64_t row = 0; row < (in_one_run ? 1 : tile.rows); ++row, piece += run * loop_bytes()) {
      std::byte* destination = base + offset(tile.row + row, tile.first);
      if (widens_) {
        isa_->rows->narrow(dtype_, reinterpret_cast<const float*>(piece), destination, run);
      } else {
        std::memcpy(destination, piece, run * size_);
      }
    }
  }

 private:
  /// The stride is in bytes.
  struct Axis {
    std::int64_t size;
    std::int64_t stride;
  };

  std::int64_t offset(std::int64_t row, std::int64_t column) const {
    std::int64_t bytes = column * column_stride_;
    for (std::size_t axis = 0; axis + 1 < axes_.size(); ++axis) {
      bytes += row % axes_[axis].size * axes_[axis].stride;
      row /= axes_[axis].size;
    }
    return bytes + row * axes_.back().stride;
  }

  bool is_one_run(const Tile& tile) const {
    if (column_stride_ != size_ && tile.columns > 1) return false;
    return tile.rows == 1 || (axes_.size() == 1 && axes_[0].stride == tile.columns * size_);
  }

  /// Copies the tile in blocks of evenly spaced rows.
  void gather(const std::byte* base, const Tile& tile, std::byte* out) const {
    for (std::int64_t done = 0; done < tile.rows;) {
      const std::int64_t row = tile.row + done;
      const std::int64_t rows = std::min(tile.rows - done, axes_[0].size - row % axes_[0].size);
      const auto copy = size_ == 1   ? &Operand::gather_block<std::uint8_t>
                        : size_ == 2 ? &Operand::gather_block<std::uint16_t>
                        : size_ == 4 ? &Operand::gather_block<std::uint32_t>
                                     : &Operand::gather_block<std::uint64_t>;
      (this->*copy)(base + offset(row, tile.first), rows, tile.columns, out + done * tile.columns * size_);
      done += rows;
    }
  }

  /// May write up to kSlack bytes past the end.
  template <class Word>
  void gather_block(const std::byte* from, std::int64_t rows, std::int64_t columns, std::byte* to) const {
    constexpr std::int64_t kSize = sizeof(Word);
    const std::int64_t row_bytes = columns * kSize;
    const std::int64_t row_stride = axes_[0].stride;
    const std::int64_t stride = column_stride_;
    if (is_transposed()) return isa_->move->transpose(kSize, from, stride, to, row_bytes, rows, columns);
    for (; rows > 0; --rows, from += rows > 0 ? row_stride : 0, to += row_bytes) {
      if (stride == kSize) {
        std::memcpy(to, from, row_bytes);
      } else if (stride != 0) {
        for (std::int64_t i = 0; i < columns; ++i) std::memcpy(to + i * kSize, from + i * stride, kSize);
      } else if (row_bytes > 16 * kSlack) {
        isa_->elementwise->repeat(kSize, from, to, columns);
      } else {
        Word word = 0;
        std::memcpy(&word, from, kSize);
        const std::uint64_t repeated = word * (~std::uint64_t{0} / std::numeric_limits<Word>::max());
        using Pair = std::uint64_t __attribute__((vector_size(kSlack)));
        const Pair pair{repeated, repeated};
        for (std::int64_t at = 0; at < row_bytes; at += kSlack) std::memcpy(to + at, &pair, kSlack);
      }
    }
  }

  const Isa* isa_;
  DType dtype_;
  std::int64_t size_;
  std::int64_t column_stride_;
  bool widens_;
  /// Those that count the rows, innermost first, merged where they can be.
  std::vector<Axis> axes_;
};

class Elementwise final : public CpuKernel {
 public:
  Elementwise(const Context& context, const NodeSpec& spec, std::function<void(const Pieces&)> loop,
              NarrowFloats narrow_floats)
      : CpuKernel(context), loop_(std::move(loop)) {
    std::vector<Layout> layouts = spec.inputs;
    layouts.insert(layouts.end(), spec.outputs.begin(), spec.outputs.end());
    merge_last_axes(layouts, spec.has_live_rows);
    output_ = layouts.back();

    std::int64_t piece = kPieceBytes;
    std::int64_t least_rows = 1;
    for (const Layout& layout : layouts) {
      const Operand operand(context, layout, narrow_floats);
      piece = std::min(piece, kPieceBytes / operand.loop_bytes());
      if (operand.is_transposed()) least_rows = kTransposedRows;
      (inputs_.size() < spec.inputs.size() ? inputs_ : outputs_).push_back(operand);
    }
    tile_columns_ = std::clamp<std::int64_t>(row_width(output_), 1, piece / least_rows);
    // A row that is long enough to be worth a call of its own is used where it lies.
    tile_rows_ = least_rows == 1 && tile_columns_ >= piece / 4 ? 1 : piece / tile_columns_;
  }

  void launch(const Launch& launch) const override {
    const std::int64_t rows = live_rows(launch, output_);
    const std::int64_t width = output_.shape.rank() == 1 ? live_count(launch, output_.shape[0]) : row_width(output_);
    const std::int64_t across = ceil_divide(width, tile_columns_);
    const std::int64_t tiles = ceil_divide(rows, tile_rows_) * across;
    const std::int64_t task_tiles = ceil_divide(kTaskElements, tile_rows_ * tile_columns_);
    const std::int64_t tasks = ceil_divide(tiles, task_tiles);
    context().for_each_in_shares(tasks, context().threads, [&](std::int64_t task, int /*thread*/) {
      std::array<Staging, 5> stagings;
      const std::int64_t start = task * task_tiles;
      std::int64_t row = start / across * tile_rows_;
      std::int64_t first = start % across * tile_columns_;
      for (std::int64_t left = std::min(task_tiles, tiles - start); left > 0; --left) {
        run(launch, {row, std::min(tile_rows_, rows - row), first, std::min(tile_columns_, width - first)},
            stagings.data());
        first += tile_columns_;
        if (first < width) continue;
        first = 0;
        row += tile_rows_;
      }
    });
  }

 private:
  void run(const Launch& launch, const Tile& tile, Staging* staging) const {
    Pieces pieces{.count = tile.count()};
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      pieces.inputs[i] = inputs_[i].read(launch.inputs[i].host(), tile, *staging++);
    }
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      pieces.outputs[i] = outputs_[i].target(launch.outputs[i].host(), tile, *staging++);
    }
    loop_(pieces);
    for (std::size_t i = 0; i < outputs_.size(); ++i)
      outputs_[i].write(launch.outputs[i].host(), tile, pieces.outputs[i]);
  }

  std::vector<Operand> inputs_;
  std::vector<Operand> outputs_;
  std::function<void(const Pieces&)> loop_;
  /// With its last axes merged.
  Layout output_;
  std::int64_t tile_rows_ = 0;
  std::int64_t tile_columns_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> elementwise_kernel(const Context& context, const NodeSpec& spec,
                                           std::function<void(const Pieces&)> loop, NarrowFloats narrow_floats) {
  return std::make_unique<Elementwise>(context, spec, std::move(loop), narrow_floats);
}

}  // namespace treadle::cpu_backend
