#include "backends/gpu/gpu_kernel.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/timeline.h"

namespace treadle::gpu {
namespace {

bool holds_indices(const Layout& layout) { return layout.dtype == DType::i32 || layout.dtype == DType::i64; }

/// An absent operand still needs some memory.
Region absent(Region any) { return {any.memory, -1}; }

}  // namespace

GpuKernel::GpuKernel(std::shared_ptr<Runtime> runtime, const NodeSpec& spec, Recipe recipe)
    : runtime_(std::move(runtime)),
      spec_(spec),
      may_fault_(runtime_->target.cuts_loops || spec.has_live_rows || std::ranges::any_of(spec.inputs, holds_indices)),
      recipe_(std::move(recipe)) {
  const std::scoped_lock lock(runtime_->mutex);
  for (const Recipe::Command& command : recipe_.commands()) {
    if (const auto* launch = std::get_if<Recipe::Launch>(&command)) {
      functions_.push_back(&runtime_->functions.get(launch->variant, launch->kernel));
    }
    if (std::holds_alternative<Recipe::Multiply>(command)) runtime_->driver->prepare_blas();
  }
  if (!recipe_.tables().empty()) {
    tables_.emplace(runtime_, std::ssize(recipe_.tables()));
    runtime_->driver->upload(recipe_.tables(), tables_->region());
  }
}

Region GpuKernel::resolve(Operand operand, const Launch& launch, Region fault) const {
  // clang-format off
  switch (operand.kind) {
    case Operand::Kind::input: return region_of(launch.inputs[operand.index]) + operand.offset;
    case Operand::Kind::output: return region_of(launch.outputs[operand.index]) + operand.offset;
    case Operand::Kind::scratch: return region_of(launch.scratch) + operand.offset;
    case Operand::Kind::table: return tables_->region() + operand.offset;
    case Operand::Kind::absent: break;
  }
  // clang-format on
  return absent(fault);
}

void GpuKernel::dispatch(const Recipe::Launch& whole, const Function& function, const Launch& launch, Region fault,
                         int step) const {
  std::array<Region, Dispatch::kMaxRegions> regions;
  Region* last = regions.data();
  for (const Operand operand : whole.operands) *last++ = resolve(operand, launch, fault);
  *last++ = launch.live_rows.buffer != nullptr ? region_of(launch.live_rows) : absent(fault);
  *last++ = fault;
  const std::int64_t most = Dispatch::kMaxItems / whole.variant.group_size;
  for (std::int64_t first = 0; first < whole.groups; first += most) {
    runtime_->driver->launch({&function,
                              std::min(most, whole.groups - first),
                              {regions.data(), last},
                              whole.call,
                              {first, step},
                              runtime_->target.overlaps});
  }
}

void GpuKernel::queue(const Launch& launch, Region fault, int step, bool is_timed) const {
  Driver& driver = *runtime_->driver;
  const Function* const* function = functions_.data();
  for (const Recipe::Command& command : recipe_.commands()) {
    const TimelineClock::time_point start = is_timed ? TimelineClock::now() : TimelineClock::time_point();
    std::string_view name = "copy";
    if (const auto* copy = std::get_if<Recipe::Copy>(&command)) {
      driver.copy(resolve(copy->source, launch, fault), resolve(copy->destination, launch, fault), copy->bytes);
    } else if (const auto* product = std::get_if<Recipe::Multiply>(&command)) {
      driver.multiply(product->gemm, resolve(product->left, launch, fault), resolve(product->right, launch, fault),
                      resolve(product->result, launch, fault));
      name = "gemm";
    } else {
      const auto& whole = std::get<Recipe::Launch>(command);
      dispatch(whole, **function++, launch, fault, step);
      name = whole.kernel;
    }
    if (is_timed) {
      driver.finish();
      note_on_timeline(driver.info().name, name, spec_, start);
    }
  }
}

}  // namespace treadle::gpu
