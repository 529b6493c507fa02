#pragma once

#include <cstdint>
#include <memory>

#include "core/device.h"
#include "treadle/tensor.h"

namespace treadle {

/// Where a plan finds one input or output: in the caller's tensor if it can, and otherwise in memory of the program's
/// own. A recording holds addresses, so an operand that has once changed its place goes through such memory for good.
class Port {
 public:
  Port(const Tensor& example, bool is_read, bool is_written);

  Device& device() const { return *device_; }
  const Layout& layout() const { return layout_; }

  /// The address to run on. `is_usable` says whether the plan could work on `given` where it lies, and `is_recorded`
  /// whether the device keeps a recording of it.
  Address enter(const Tensor& given, bool is_usable, bool is_recorded);

  /// After a run that succeeded.
  void leave(const Tensor& given, bool is_recorded);

 private:
  NodeSpec byte_copy() const;
  void carry(const Tensor& source, const Tensor& destination);

  Device* device_;
  Layout layout_;
  bool is_read_;
  bool is_written_;

  // Of the last operand.
  std::uint64_t buffer_id_ = 0;
  std::int64_t offset_ = 0;
  bool is_usable_ = false;

  /// No tensor while operands are used where they lie.
  Tensor own_;
  // Copy the operand as bytes, which then allocates nothing.
  std::shared_ptr<const Kernel> copier_;
  std::shared_ptr<Buffer> scratch_;
};

}  // namespace treadle
