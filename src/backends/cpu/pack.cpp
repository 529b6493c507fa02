#include "backends/cpu/pack.h"

#include "backends/cpu/panels.h"

namespace treadle::cpu_backend {
namespace {

/// How much is packed before its source is given back.
constexpr std::int64_t kSlabBytes = 16 << 20;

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

std::unique_ptr<Kernel> prepare_pack(const Context& context, const Layout& source) {
  return std::make_unique<Pack>(context, source);
}

std::unique_ptr<Kernel> prepare_unpack(const Context& context, const Layout& destination) {
  return std::make_unique<Unpack>(context, destination);
}

}  // namespace treadle::cpu_backend
