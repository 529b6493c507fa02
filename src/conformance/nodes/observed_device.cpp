#include "conformance/nodes/observed_device.h"

#include <utility>

#include "conformance/strict/guards.h"
#include "core/tensor_data.h"
#include "ops/copy.h"

namespace treadle::conformance {
namespace {

class ObservedKernel final : public HostKernel {
 public:
  ObservedKernel(Device& device, NodeSpec spec, const ObservedDevice::Observer& observer)
      : spec_(std::move(spec)), inner_(device.prepare(spec_)), observer_(&observer) {}

  std::int64_t scratch_bytes() const override { return inner_->scratch_bytes(); }

  void launch(const Launch& launch) const override {
    Launch inner = launch;
    inner.kernel = inner_.get();
    (*observer_)(spec_, inner);
  }

 private:
  NodeSpec spec_;
  std::unique_ptr<Kernel> inner_;
  const ObservedDevice::Observer* observer_;
};

}  // namespace

std::shared_ptr<Buffer> ObservedDevice::allocate(std::int64_t bytes, MemoryUse use) {
  std::shared_ptr<Buffer> buffer = inner().allocate(bytes, use);
  fill(inner(), {{buffer.get(), 0}, bytes}, Filling::zeros);
  return buffer;
}

std::unique_ptr<Kernel> ObservedDevice::prepare(const NodeSpec& spec) {
  return std::make_unique<ObservedKernel>(inner(), spec, observer_);
}

void ObservedDevice::learn(std::string_view name, const Tensor& weight) { weights_[weight.data().buffer->id()] = name; }

std::string ObservedDevice::place_of(const NodeSpec& spec, const Launch& launch) {
  const bool is_copy = spec.op.as<ops::Copy>() != nullptr;
  if (is_copy && spec.outputs[0].packed && !moving_.empty()) {
    weights_[launch.outputs[0].buffer->id()] = std::exchange(moving_, {});
  }
  std::string names;
  for (const Address input : launch.inputs) {
    const auto known = weights_.find(input.buffer->id());
    if (known == weights_.end()) continue;
    if (names.empty()) (is_copy && spec.inputs[0].packed ? moving_ : last_weight_) = known->second;
    names += (names.empty() ? "" : ", ") + known->second;
  }
  if (!names.empty()) return "with " + names;
  return last_weight_.empty() ? "at the start" : "after " + last_weight_;
}

std::optional<std::string> refusal_by(const Device& device, NodeSpec spec) {
  for (std::vector<Layout>* layouts : {&spec.inputs, &spec.outputs}) {
    for (Layout& layout : *layouts) {
      if (layout.packed) layout = packed_layout(layout.dtype, layout.shape, device);
    }
  }
  return device.refusal(spec);
}

std::string reason_to_fall_back(const Device& device, const NodeSpec& spec) {
  const bool is_copy = spec.op.as<ops::Copy>() != nullptr;
  if (is_copy && (spec.inputs[0].packed || spec.outputs[0].packed)) return {};
  return refusal_by(device, spec).value_or("its state lies with a node that the device refuses");
}

}  // namespace treadle::conformance
