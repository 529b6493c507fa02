#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "backends/gpu/recipe.h"
#include "backends/gpu/runtime.h"
#include "core/device.h"

namespace treadle::gpu {

/// A recipe whose kernels are compiled and whose tables are uploaded.
class GpuKernel final : public Kernel {
 public:
  GpuKernel(std::shared_ptr<Runtime> runtime, const NodeSpec& spec, Recipe recipe);

  std::string_view op() const { return spec_.op.name(); }

  /// Whether it is given any index or count, which may be out of range.
  bool may_fault() const { return may_fault_; }

  std::int64_t scratch_bytes() const override { return recipe_.scratch_bytes(); }

  /// Queues the commands. A fault is noted in `fault`, as that of `step`. If `is_timed`, waits for each and notes it on
  /// the timeline. The caller holds the runtime's mutex.
  void queue(const Launch& launch, Region fault, int step, bool is_timed) const;

 private:
  void dispatch(const Recipe::Launch& whole, const Function& function, const Launch& launch, Region fault,
                int step) const;
  Region resolve(Operand operand, const Launch& launch, Region fault) const;

  std::shared_ptr<Runtime> runtime_;
  NodeSpec spec_;
  bool may_fault_;
  Recipe recipe_;
  /// One for each command that is a launch.
  std::vector<const Function*> functions_;
  std::optional<DeviceBuffer> tables_;
};

inline const GpuKernel& kernel_of(const Launch& launch) { return static_cast<const GpuKernel&>(*launch.kernel); }

}  // namespace treadle::gpu
