// Copies, conversions and packing.

#include <cstring>
#include <limits>

#include "backends/cpu/panels.h"

namespace treadle::cpu_backend {
namespace {

// A source is given back in slabs, so that reading a mapped file never holds much of it.
constexpr std::int64_t kSlabBytes = 16 << 20;
constexpr std::int64_t kLeastEvictedBytes = 64 << 10;

void evict(Address source, std::int64_t offset, std::int64_t bytes) {
  if (bytes >= kLeastEvictedBytes) source.buffer->evict(source.offset + offset, bytes);
}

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

class Copy final : public CpuKernel {
 public:
  Copy(const Context& context, Layouts layouts)
      : CpuKernel(context), source_(context, layouts[0]), destination_(context, layouts[1]) {}

  void launch(const Launch& launch) const override {
    const std::byte* from = launch.inputs[0].host();
    std::byte* to = launch.outputs[0].host();
    for_each_live_piece(context(), launch, source_, [&](Span span) { copy(from, to, span); });
    evict(launch.inputs[0], 0, extent_bytes(source_.layout()));
  }

 private:
  void copy(const std::byte* from, std::byte* to, Span span) const {
    const DType before = source_.layout().dtype;
    const DType after = destination_.layout().dtype;
    BytePiece stored;
    if (before == after) {
      destination_.write_stored(to, span, source_.read_stored(from, span, stored.data()));
    } else if (is_integer(before) && is_integer(after)) {
      BytePiece converted;
      integer_converter(before, after)(source_.read_stored(from, span, stored.data()), converted.data(), span.count);
      destination_.write_stored(to, span, converted.data());
    } else {
      FloatPiece values;
      destination_.write(to, span, source_.read(from, span, destination_.target(to, span, values.data())));
    }
  }

  Rows source_;
  Rows destination_;
};

class Pack final : public CpuKernel {
 public:
  Pack(const Context& context, const Layout& source)
      : CpuKernel(context), source_(context, source), panels_(*context.isa, source.dtype, source.shape) {}

  void launch(const Launch& launch) const override {
    const std::int64_t source_panel_bytes = source_.bytes(source_.width()) * panels_.lanes();
    const std::int64_t source_bytes = extent_bytes(source_.layout());
    const std::int64_t slab_panels = ceil_divide(kSlabBytes, panels_.panel_bytes());
    for (std::int64_t first = 0; first < panels_.count(); first += slab_panels) {
      const std::int64_t count = std::min(slab_panels, panels_.count() - first);
      // Each thread takes one run of panels, so that two seldom wait for the same new page.
      const std::int64_t run = ceil_divide(count, context().threads);
      context().for_each(ceil_divide(count, run), [&](std::int64_t task, int /*thread*/) {
        for (std::int64_t panel = first + task * run; panel < first + std::min(count, (task + 1) * run); ++panel) {
          panels_.pack(source_, launch.inputs[0].host(), panel, 0, source_.width(),
                       launch.outputs[0].host() + panel * panels_.panel_bytes());
        }
      });
      const std::int64_t offset = first * source_panel_bytes;
      evict(launch.inputs[0], offset, std::min(count * source_panel_bytes, source_bytes - offset));
    }
  }

 private:
  Rows source_;
  Panels panels_;
};

class Unpack final : public CpuKernel {
 public:
  Unpack(const Context& context, const Layout& destination)
      : CpuKernel(context),
        destination_(context, destination),
        panels_(*context.isa, destination.dtype, destination.shape) {}

  void launch(const Launch& launch) const override {
    for_each_piece(context(), row_count(destination_.layout()), destination_.width(), kPiece, [&](Span span) {
      BytePiece stored;
      panels_.read_row(launch.inputs[0].host(), span, stored.data());
      destination_.write_stored(launch.outputs[0].host(), span, stored.data());
    });
  }

 private:
  Rows destination_;
  Panels panels_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_copy(const Context& context, const NodeSpec& spec) {
  std::array layouts{spec.inputs[0], spec.outputs[0]};
  if (layouts[1].packed) return std::make_unique<Pack>(context, layouts[0]);
  if (layouts[0].packed) return std::make_unique<Unpack>(context, layouts[1]);
  merge_last_axes(layouts, spec.has_live_rows);
  return std::make_unique<Copy>(context, layouts);
}

}  // namespace treadle::cpu_backend
