#include "backends/reference/reference_device.h"

#include <algorithm>
#include <utility>

#include "base/float_mode.h"
#include "base/machine.h"

namespace treadle {
namespace {

class ReferenceKernel final : public HostKernel {
 public:
  explicit ReferenceKernel(NodeSpec spec) : spec_(std::move(spec)), signature_(spec_.op.infer(spec_.inputs)) {}

  // Unlike any other kernel, it allocates as it likes.
  void launch(const Launch& launch) const override {
    const auto view = [&](Layout layout, Address address, bool row_wise) {
      if (row_wise && spec_.has_live_rows) layout.shape[0] = live_count(launch, layout.shape[0]);
      return HostView(layout, address.host());
    };
    std::vector<HostView> inputs;
    inputs.reserve(spec_.inputs.size());
    for (int index = 0; index < std::ssize(spec_.inputs); ++index) {
      inputs.push_back(view(spec_.inputs[index], launch.inputs[index], is_row_wise(index)));
    }
    std::vector<HostView> outputs;
    for (std::size_t index = 0; index < spec_.outputs.size(); ++index) {
      const Result& result = signature_.results[index];
      const bool row_wise = result.kind == Result::Kind::fresh || is_row_wise(result.input);
      outputs.push_back(view(spec_.outputs[index], launch.outputs[index], row_wise));
    }
    spec_.op.reference(inputs, outputs);
  }

 private:
  bool is_row_wise(int input) const { return std::ranges::count(signature_.row_wise, input) > 0; }

  NodeSpec spec_;
  Signature signature_;
};

class ReferenceDevice final : public HostDevice {
 public:
  DeviceInfo describe() const override {
    const Machine machine;
    return {"reference", "the float64 reference", machine.memory_bytes(), machine.free_bytes(), {}};
  }

  // Its packed layout is the dense one.
  std::int64_t packed_bytes(DType dtype, const Shape& shape) const override {
    return extent_bytes(dense_layout(dtype, shape));
  }

  std::optional<std::string> refusal(const NodeSpec& spec) const override {
    if (spec.op.has_reference()) return std::nullopt;
    return "it runs only the parts of a fusion";
  }

  std::unique_ptr<Kernel> prepare(const NodeSpec& spec) override { return std::make_unique<ReferenceKernel>(spec); }

  void run(std::span<const Launch> launches) override {
    const StandardFloatMode float_mode;
    run_on_host(launches);
  }
};

}  // namespace

std::unique_ptr<Device> make_reference_device() { return std::make_unique<ReferenceDevice>(); }

}  // namespace treadle
