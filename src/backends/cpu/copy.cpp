// Copies and conversions, tile by tile.

#include <cstring>
#include <limits>

#include "backends/cpu/copy_tiles.h"
#include "backends/cpu/element_bytes.h"
#include "backends/cpu/isa/move.h"
#include "backends/cpu/pack.h"
#include "backends/cpu/rows.h"

namespace treadle::cpu_backend {
namespace {

template <class From, class To>
void convert_integers(const std::byte* from, std::byte* to, std::int64_t count) {
  using Limits = std::numeric_limits<To>;
  for (std::int64_t i = 0; i < count; ++i) {
    From value = 0;
    std::memcpy(&value, from + i * sizeof(From), sizeof(From));
    const auto result = static_cast<To>(std::clamp<std::int64_t>(value, Limits::min(), Limits::max()));
    std::memcpy(to + i * sizeof(To), &result, sizeof(To));
  }
}

template <class From>
auto integer_converter(DType to) {
  if (to == DType::i8) return convert_integers<From, std::int8_t>;
  return to == DType::i32 ? convert_integers<From, std::int32_t> : convert_integers<From, std::int64_t>;
}

auto integer_converter(DType from, DType to) {
  if (from == DType::i8) return integer_converter<std::int8_t>(to);
  return from == DType::i32 ? integer_converter<std::int32_t>(to) : integer_converter<std::int64_t>(to);
}

/// One side of a tile. The strides are in bytes, and a block format's columns are its blocks.
template <class Byte>
struct Plane {
  Byte* data;
  std::int64_t row_stride;
  std::int64_t column_stride;

  Plane transposed() const { return {data, column_stride, row_stride}; }
};

using Source = Plane<const std::byte>;
using Target = Plane<std::byte>;

/// A row of fewer bytes is not worth a loop of its own. No block is so small.
constexpr std::int64_t kShortRowBytes = 16;

template <int kBytes>
void move_as(Source from, Target to, std::int64_t rows, std::int64_t columns) {
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < columns; ++column) {
      std::memcpy(to.data + row * to.row_stride + column * to.column_stride,
                  from.data + row * from.row_stride + column * from.column_stride, kBytes);
    }
  }
}

void move_each(std::int64_t unit, Source from, Target to, std::int64_t rows, std::int64_t columns) {
  for_element_bytes(unit, move_as<1>, move_as<2>, move_as<4>, move_as<8>)(from, to, rows, columns);
}

/// Copies elements or blocks of `unit` bytes as they are.
void move(const MoveKernels& kernels, std::int64_t unit, Source from, Target to, std::int64_t rows,
          std::int64_t columns) {
  if (columns * unit < kShortRowBytes && rows > columns) {
    move_each(unit, from.transposed(), to.transposed(), columns, rows);
  } else if (to.column_stride == unit && from.column_stride == unit) {
    for (std::int64_t row = 0; row < rows; ++row) {
      std::memcpy(to.data + row * to.row_stride, from.data + row * from.row_stride, columns * unit);
    }
  } else if (to.column_stride == unit && from.column_stride == 0) {
    for (std::int64_t row = 0; row < rows; ++row) {
      kernels.fill(unit, from.data + row * from.row_stride, to.data + row * to.row_stride, columns);
    }
  } else if (to.column_stride == unit && from.row_stride == unit) {
    kernels.transpose(unit, from.data, from.column_stride, to.data, to.row_stride, rows, columns);
  } else {
    move_each(unit, from, to, rows, columns);
  }
}

/// A transposition writes a little to many rows. Long ones would push each other out of the cache, so it goes to
/// scratch.
constexpr std::int64_t kLeastStagedBytes = 256;

class Copy final : public CpuKernel {
 public:
  Copy(const Context& context, const NodeSpec& spec)
      : CpuKernel(context),
        source_(context, spec.inputs[0]),
        destination_(context, spec.outputs[0]),
        tiles_(spec.inputs[0], spec.outputs[0], spec.has_live_rows),
        converts_(spec.inputs[0].dtype != spec.outputs[0].dtype),
        stages_(converts_ ? tiles_.columns().from != 1
                          : tiles_.transposes() && source_.bytes(tiles_.tile_columns()) >= kLeastStagedBytes) {
    if (!stages_) return;
    // With a cache line to spare, so that the rows of a tile fall into different sets of the cache.
    stage_row_bytes_ = round_up(source_.bytes(tiles_.tile_columns()), 128) + 64;
    stage_ = scratch().add<std::byte>(stage_row_bytes_ * tiles_.tile_rows(), context.threads);
  }

  void launch(const Launch& launch) const override {
    const auto plane = [&]<class Byte>(const Rows& side, Byte* base, std::int64_t offset,
                                       std::int64_t CopyAxis::* stride) {
      return Plane<Byte>{base + side.bytes(offset), side.bytes(tiles_.rows().*stride),
                         tiles_.columns().*stride * side.format().block_bytes};
    };
    const std::byte* source = launch.inputs[0].host();
    tiles_.for_each(context(), launch, [&](const CopyTile& tile, int thread) {
      Source from = plane(source_, source, tile.from, &CopyAxis::from);
      const Target to = plane(destination_, launch.outputs[0].host(), tile.to, &CopyAxis::to);
      const std::int64_t unit = source_.format().block_bytes;
      if (stages_) {
        std::byte* stage = stage_.in(launch, thread);
        move(kernels(), unit, from, {stage, stage_row_bytes_, unit}, tile.rows, tile.columns);
        from = {stage, stage_row_bytes_, unit};
      }
      if (!converts_) return move(kernels(), unit, from, to, tile.rows, tile.columns / source_.format().block_size);
      for (std::int64_t row = 0; row < tile.rows; ++row) {
        convert_row(from.data + row * from.row_stride, to.data + row * to.row_stride, to.column_stride, tile.columns);
      }
    });
    evict(launch.inputs[0], 0, extent_bytes(source_.layout()));
  }

 private:
  const MoveKernels& kernels() const { return *context().isa->move; }

  void convert_row(const std::byte* from, std::byte* to, std::int64_t to_stride, std::int64_t count) const {
    const std::int64_t unit = destination_.format().block_bytes;
    for (std::int64_t first = 0; first < count; first += kPiece) {
      const std::int64_t some = std::min(kPiece, count - first);
      if (to_stride == unit) {
        convert(from + source_.bytes(first), to + destination_.bytes(first), some);
        continue;
      }
      alignas(float) BytePiece converted;
      convert(from + source_.bytes(first), converted.data(), some);
      move(kernels(), unit, {converted.data(), 0, unit}, {to + first * to_stride, 0, to_stride}, 1, some);
    }
  }

  /// At most a piece of contiguous elements.
  void convert(const std::byte* from, std::byte* to, std::int64_t count) const {
    const DType before = source_.layout().dtype;
    const DType after = destination_.layout().dtype;
    if (is_integer(before) && is_integer(after)) return integer_converter(before, after)(from, to, count);
    if (before == DType::f32) return destination_.encode(reinterpret_cast<const float*>(from), to, count);
    if (after == DType::f32) return source_.decode(from, reinterpret_cast<float*>(to), count);
    FloatPiece values;
    source_.decode(from, values.data(), count);
    destination_.encode(values.data(), to, count);
  }

  Rows source_;
  Rows destination_;
  CopyTiles tiles_;
  bool converts_;
  /// Whether a tile's rows are first made contiguous in scratch.
  bool stages_;
  std::int64_t stage_row_bytes_ = 0;
  ScratchPlan::Part<std::byte> stage_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_copy(const Context& context, const NodeSpec& spec) {
  if (spec.outputs[0].packed) return prepare_pack(context, spec.inputs[0]);
  if (spec.inputs[0].packed) return prepare_unpack(context, spec.outputs[0]);
  return std::make_unique<Copy>(context, spec);
}

}  // namespace treadle::cpu_backend
