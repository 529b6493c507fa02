#include "treadle/program.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "compile/overlaps.h"
#include "compile/replay.h"
#include "compile/trace.h"
#include "core/apply.h"
#include "core/recorder.h"
#include "core/tensor_data.h"
#include "treadle/ops/data.h"

namespace treadle {

class Arena {
 public:
  void reserve(Device& device, std::int64_t bytes) {
    if (device_ != nullptr && device_ != &device) fail<DeviceError>("compile: an arena serves only one device");
    if (buffer_ == nullptr || buffer_->bytes() < bytes) buffer_ = device.allocate(bytes, MemoryUse::whole);
    device_ = &device;
  }

  Address address() const { return {buffer_.get(), 0}; }

 private:
  Device* device_ = nullptr;
  std::shared_ptr<Buffer> buffer_;
};

std::shared_ptr<Arena> make_arena() { return std::make_shared<Arena>(); }

namespace {

Device& only_device(const Graph& graph) {
  std::vector<Device*> devices;
  for (const Tensor& input : graph.inputs) devices.push_back(&input.device());
  for (const Node& node : graph.nodes) devices.push_back(&node.device());
  if (devices.empty()) fail<ValueError>("compile: the function has no inputs and applies no ops");
  if (std::ranges::count(devices, devices[0]) != std::ssize(devices)) {
    fail<DeviceError>("compile: the function uses more than one device");
  }
  return *devices[0];
}

Tensor whole_buffer(std::shared_ptr<Buffer> buffer, Device& device) {
  const Layout bytes = dense_layout(DType::i8, {buffer->bytes()});
  return Tensor({&device, std::move(buffer), 0, bytes});
}

}  // namespace

class Program::State {
 public:
  State(const Graph& graph, const Slots& slots, const CompileOptions& options)
      : device_(only_device(graph)),
        inputs_(layouts_of(graph.inputs)),
        outputs_(layouts_of(graph.outputs)),
        among_inputs_(inputs_.size()),
        among_outputs_(outputs_.size()),
        arena_(options.arena ? options.arena : make_arena()),
        replay_(plan_for(graph, slots, options.fuse), slots.size()) {
    arena_->reserve(device_, replay_.plan().arena_bytes);
    for (const Tensor& input : graph.inputs) live_rows_.push_back(input.data().live_rows);
    std::size_t slot = output_slot(outputs_.size());
    std::vector<Tensor> written_captures;
    for (const std::shared_ptr<Buffer>& buffer : slots.captured()) {
      captured_.push_back(whole_buffer(buffer, device_));
      if (writes(slot)) written_captures.push_back(captured_.back());
      replay_.bind(slot++, {buffer.get(), 0});
    }
    among_captures_.assign(captured_);
    among_written_captures_.assign(written_captures);
    for (const Tensor& written : written_captures) {
      if (among_captures_.count(written) > 1) {
        fail<ValueError>("compile: the function writes to memory that it also reaches through another wrap()");
      }
    }
  }

  const Plan& plan() const { return replay_.plan(); }

  std::vector<Tensor> new_outputs() const {
    std::vector<Tensor> outputs;
    outputs.reserve(outputs_.size());
    for (const Layout& layout : outputs_) outputs.push_back(allocate(layout, device_));
    return outputs;
  }

  void run(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
    if (Trace::current() != nullptr) fail<ValueError>("a program cannot run while another is being traced");
    require_like("input", inputs, inputs_);
    require_like("output", outputs, outputs_);
    for (const std::span<const Tensor> operands : {inputs, outputs, std::span<const Tensor>(captured_)}) {
      if (std::ranges::any_of(operands, Recorder::is_followed)) {
        fail<UnsupportedError>("program: a tape cannot record a compiled program; put the tape inside the function");
      }
    }

    among_inputs_.assign(inputs);
    among_outputs_.assign(outputs);

    // Operands that the plan cannot use where they lie go through temporaries.
    std::vector<Tensor> temporaries;
    std::vector<std::pair<Tensor, Tensor>> copies_back;
    const auto bind = [&](std::size_t slot, const Tensor& given, const Layout& layout, bool usable, bool is_read) {
      if (!usable) {
        temporaries.push_back(allocate(layout, device_));
        if (is_read) copy(given, temporaries.back());
        if (writes(slot)) copies_back.emplace_back(temporaries.back(), given);
      }
      replay_.bind(slot, (usable ? given : temporaries.back()).data().address());
    };
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      const Tensor& input = inputs[index];
      const Layout& layout = inputs_[index];
      require_unshared(index, input);
      if (!same_live_rows(input.data().live_rows, live_rows_[index])) {
        fail<ValueError>("program: input {} has other live rows than its example; pass the count as an input", index);
      }
      const bool usable = input.data().layout == layout || (input.is_contiguous() && is_dense(layout));
      bind(input_slot(index), input, layout, usable, true);
    }
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      const Tensor& output = outputs[index];
      require_writable("run_into", output);
      const bool usable = output.is_contiguous() && among_inputs_.count(output) == 0 &&
                          among_outputs_.count(output) <= 1 && among_captures_.count(output) == 0;
      bind(output_slot(index), output, outputs_[index], usable, false);
    }
    replay_.bind(Slots::kArena, arena_->address());
    replay_.run(device_);
    for (const auto& [temporary, given] : copies_back) copy(temporary, given);
  }

 private:
  static std::size_t input_slot(std::size_t index) { return 1 + index; }
  std::size_t output_slot(std::size_t index) const { return input_slot(inputs_.size()) + index; }
  bool writes(std::size_t slot) const { return std::ranges::binary_search(plan().written_slots, slot); }

  void require_like(std::string_view role, std::span<const Tensor> given, Layouts expected) const {
    if (given.size() != expected.size()) {
      fail<ValueError>("program: it has {} {}s, but was given {}", expected.size(), role, given.size());
    }
    for (std::size_t index = 0; index < given.size(); ++index) {
      const Tensor& tensor = given[index];
      const Layout& layout = expected[index];
      const auto mismatch = [&] {
        return fmt::format("program: {} {} is {}, but it was compiled for {}{}", role, index, to_string(tensor),
                           name(layout.dtype), to_string(layout.shape));
      };
      if (tensor.dtype() != layout.dtype) throw TypeError(mismatch());
      if (tensor.shape() != layout.shape) throw ShapeError(mismatch());
      if (&tensor.device() != &device_) fail<DeviceError>("program: {} {} is on another device", role, index);
      if (is_traced(tensor)) fail<ValueError>("program: {} {} is a traced value", role, index);
    }
  }

  /// The plan ordered its steps as if no two operands shared memory, which matters only if one is written.
  void require_unshared(std::size_t index, const Tensor& input) const {
    const bool written = writes(input_slot(index));
    if (written) require_writable("program", input);
    if (written ? among_inputs_.count(input) > 1 || among_captures_.count(input) > 0
                : among_written_captures_.count(input) > 0) {
      fail<ValueError>("program: input {} shares memory with another operand, and one of them is written to", index);
    }
  }

  Device& device_;
  std::vector<Layout> inputs_;
  std::vector<Layout> outputs_;
  /// Of each input. The plan has captured these counts.
  std::vector<Tensor> live_rows_;
  std::vector<Tensor> captured_;
  Overlaps among_captures_;
  Overlaps among_written_captures_;
  // Those of the run at hand.
  Overlaps among_inputs_;
  Overlaps among_outputs_;
  std::shared_ptr<Arena> arena_;
  Replay replay_;
};

Program::Program(const TensorFunction& function, std::span<const Tensor> examples, const CompileOptions& options) {
  const Graph graph = trace(function, examples);
  state_ = std::make_unique<State>(graph, Slots(graph), options);
}

Program::Program(Program&&) noexcept = default;
Program& Program::operator=(Program&&) noexcept = default;
Program::~Program() = default;

std::vector<Tensor> Program::run(std::span<const Tensor> inputs) {
  std::vector<Tensor> outputs = state_->new_outputs();
  state_->run(inputs, outputs);
  return outputs;
}

void Program::run_into(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  state_->run(inputs, outputs);
}

Tensor Program::run_single(std::span<const Tensor> inputs) {
  const std::vector<Tensor> outputs = state_->new_outputs();
  if (outputs.size() != 1) fail<ValueError>("program: it has {} results, so call run()", outputs.size());
  state_->run(inputs, outputs);
  return outputs[0];
}

std::string Program::describe() const {
  std::string text;
  for (const Plan::Step& step : state_->plan().steps) text += to_string(step.spec) + "\n";
  return text;
}

}  // namespace treadle
