#include "backends/gpu/gpu_kernel.h"

#include <algorithm>
#include <array>
#include <utility>

namespace treadle::gpu {
namespace {

bool holds_indices(const Layout& layout) { return layout.dtype == DType::i32 || layout.dtype == DType::i64; }

}  // namespace

GpuKernel::GpuKernel(std::shared_ptr<Runtime> runtime, const NodeSpec& spec, Recipe recipe)
    : runtime_(std::move(runtime)),
      op_(spec.op.name()),
      may_fault_(spec.has_live_rows || std::ranges::any_of(spec.inputs, holds_indices)),
      recipe_(std::move(recipe)) {
  const std::scoped_lock lock(runtime_->mutex);
  for (const Recipe::Command& command : recipe_.commands()) {
    if (const auto* launch = std::get_if<Recipe::Launch>(&command)) {
      functions_.push_back(&runtime_->functions.get(launch->variant, launch->kernel));
    }
  }
  if (!recipe_.tables().empty()) {
    tables_.emplace(runtime_, std::ssize(recipe_.tables()));
    runtime_->driver->upload(recipe_.tables(), tables_->region());
  }
}

Region GpuKernel::resolve(Operand operand, const Launch& launch, Region absent) const {
  // clang-format off
  switch (operand.kind) {
    case Operand::Kind::input: return region_of(launch.inputs[operand.index]) + operand.offset;
    case Operand::Kind::output: return region_of(launch.outputs[operand.index]) + operand.offset;
    case Operand::Kind::scratch: return region_of(launch.scratch) + operand.offset;
    case Operand::Kind::table: return tables_->region() + operand.offset;
    case Operand::Kind::absent: break;
  }
  // clang-format on
  return absent;
}

void GpuKernel::queue(const Launch& launch, Region fault, int step) const {
  Driver& driver = *runtime_->driver;
  const Region absent{fault.memory, -1};
  const Function* const* function = functions_.data();
  for (const Recipe::Command& command : recipe_.commands()) {
    if (const auto* copy = std::get_if<Recipe::Copy>(&command)) {
      driver.copy(resolve(copy->source, launch, absent), resolve(copy->destination, launch, absent), copy->bytes);
      continue;
    }
    const auto& whole = std::get<Recipe::Launch>(command);
    std::array<Region, Dispatch::kMaxRegions> regions;
    Region* last = regions.data();
    for (const Operand operand : whole.operands) *last++ = resolve(operand, launch, absent);
    *last++ = launch.live_rows.buffer != nullptr ? region_of(launch.live_rows) : absent;
    *last++ = fault;
    const std::int64_t most = Dispatch::kMaxItems / whole.variant.group_size;
    for (std::int64_t first = 0; first < whole.groups; first += most) {
      driver.launch(
          {*function, std::min(most, whole.groups - first), {regions.data(), last}, whole.call, {first, step}});
    }
    ++function;
  }
}

}  // namespace treadle::gpu
