#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "conformance/forwarding_device.h"
#include "core/weight_listener.h"

namespace treadle::conformance {

/// Stands in front of a device that runs a model, and hands each launch to an observer, who must run it.
class ObservedDevice : public ForwardingDevice, public WeightListener {
 public:
  /// The launch is the inner device's.
  using Observer = std::function<void(const NodeSpec& spec, const Launch& launch)>;

  ObservedDevice(Device& inner, Observer observer) : ForwardingDevice(inner), observer_(std::move(observer)) {}

  /// Zeros, so that what no node has written is the same in each run.
  std::shared_ptr<Buffer> allocate(std::int64_t bytes, MemoryUse use) override;
  std::unique_ptr<Kernel> prepare(const NodeSpec& spec) override;
  void learn(std::string_view name, const Tensor& weight) override;

  /// Where in the model a launch is: the weights that it reads, or else the last that one has read. So it must be asked
  /// of the launches of a step in turn, the fallback's too, after begin_step().
  std::string place_of(const NodeSpec& spec, const Launch& launch);
  void begin_step() { last_weight_.clear(); }

 private:
  Observer observer_;
  /// By the id of their buffer.
  std::map<std::uint64_t, std::string> weights_;
  std::string last_weight_;
  /// The weight that has been unpacked, on its way to the fallback.
  std::string moving_;
};

/// Why `device` would refuse a node of another, which packs in its own way.
std::optional<std::string> refusal_by(const Device& device, NodeSpec spec);

/// Why the fallback has a node of `device`. Empty if it only packs or unpacks what moves between the two.
std::string reason_to_fall_back(const Device& device, const NodeSpec& spec);

}  // namespace treadle::conformance
