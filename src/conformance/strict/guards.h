#pragma once

// What the harness's guarded device and strict mode have in common.

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "conformance/strict/snapshot.h"

namespace treadle::conformance {

enum class Filling : std::uint8_t {
  zeros,
  poison,  ///< NaN in each float type, but not the poison of the harness's inputs, so that a stray copy of that shows
};

void fill(Device& device, Region region, Filling filling);

/// Memory of `device` with guard bytes on both sides. It starts out as poison, unless its use is gradual.
std::shared_ptr<Buffer> allocate_guarded(Device& device, std::int64_t bytes, MemoryUse use);

/// The address as the device behind the guards knows it.
Address unwrap(Address address);

/// A launch as that device knows it.
struct InnerLaunch {
  /// What the launch points into.
  std::unique_ptr<std::vector<Address>> operands;
  Launch launch;
};

/// Another device's kernel, with guard bytes round its scratch. A launch throws ContractError if it changes a byte that
/// is neither scratch nor an element of an output, in the buffer of an operand and within `reach` bytes of that.
class GuardedKernel : public HostKernel {
 public:
  GuardedKernel(Device& device, NodeSpec spec, std::int64_t reach);

  std::int64_t scratch_bytes() const override;
  void launch(const Launch& launch) const override;

  const NodeSpec& spec() const { return spec_; }
  InnerLaunch translate(const Launch& launch) const;

  /// The extents of the outputs, then the scratch with its guards.
  std::vector<Region> written_by(const Launch& inner) const;

 protected:
  Device& device() const { return *device_; }
  Region scratch_of(const Launch& inner) const { return {inner.scratch, inner_->scratch_bytes()}; }

  /// Calls `run`, with the scratch so filled, and checks what it wrote.
  void guard(const Launch& inner, Filling scratch, const std::function<void()>& run) const;

 private:
  /// Says where a byte lies, from the nearest operand.
  std::string whereabouts(Address byte, const Launch& inner) const;

  Device* device_;
  NodeSpec spec_;
  std::int64_t reach_;
  std::unique_ptr<Kernel> inner_;
};

}  // namespace treadle::conformance
