#include "treadle/program.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/fail.h"
#include "compile/moved_weights.h"
#include "compile/overlaps.h"
#include "compile/plan_dump.h"
#include "compile/port.h"
#include "compile/replay.h"
#include "compile/trace.h"
#include "core/apply.h"
#include "core/recorder.h"
#include "core/tensor_data.h"

namespace treadle {

class Arena {
 public:
  void reserve(Device& device, std::int64_t bytes) {
    std::shared_ptr<Buffer>& buffer = buffers_[device.id()];
    if (buffer == nullptr || buffer->bytes() < bytes) buffer = device.allocate(bytes, MemoryUse::whole);
  }

  Address address(const Device& device) const { return {buffers_.at(device.id()).get(), 0}; }

 private:
  /// By the id of their device.
  std::map<std::uint64_t, std::shared_ptr<Buffer>> buffers_;
};

std::shared_ptr<Arena> make_arena() { return std::make_shared<Arena>(); }

class Program::State {
 public:
  State(const Graph& graph, const Slots& slots, const CompileOptions& options)
      : captured_(slots.captured()),
        among_inputs_(graph.inputs.size()),
        among_outputs_(graph.outputs.size()),
        arena_(options.arena ? options.arena : make_arena()),
        replay_(plan_for(graph, slots, options.fuse, options.fallback)) {
    for (const Plan::Workspace& workspace : plan().workspaces) arena_->reserve(*workspace.device, workspace.bytes);
    for (const Tensor& input : graph.inputs) {
      inputs_.emplace_back(input, true, writes(inputs_.size()));
      live_rows_.push_back(input.data().live_rows);
    }
    for (const Tensor& output : graph.outputs) outputs_.emplace_back(output, false, true);
    bind_captures();
    for (const Plan::MovedWeight& weight : plan().moved_weights) {
      const std::shared_ptr<Buffer>& buffer = captured_[weight.original.slot - capture_slot(0)].data().buffer;
      const Tensor original({weight.home, buffer, weight.original.offset, weight.layout});
      replay_.bind(weight.slot, {moved_weights_.emplace_back(moved_weight(original, *options.fallback)).get(), 0});
    }
  }

  const Plan& plan() const { return replay_.plan(); }

  std::vector<Tensor> new_outputs() const {
    std::vector<Tensor> outputs;
    outputs.reserve(outputs_.size());
    for (const Port& port : outputs_) outputs.push_back(allocate(port.layout(), port.device()));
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
    for (std::size_t index = 0; index < inputs.size(); ++index) bind_input(index, inputs[index]);
    for (std::size_t index = 0; index < outputs.size(); ++index) bind_output(index, outputs[index]);
    for (const Plan::Workspace& workspace : plan().workspaces) {
      replay_.bind(workspace.slot, arena_->address(*workspace.device));
    }
    replay_.run();
    const bool is_recorded = replay_.is_recorded();
    for (std::size_t index = 0; index < inputs.size(); ++index) inputs_[index].leave(inputs[index], is_recorded);
    for (std::size_t index = 0; index < outputs.size(); ++index) outputs_[index].leave(outputs[index], is_recorded);
  }

 private:
  std::size_t output_slot(std::size_t index) const { return inputs_.size() + index; }
  std::size_t capture_slot(std::size_t index) const { return output_slot(outputs_.size()) + index; }
  bool writes(std::size_t slot) const { return std::ranges::binary_search(plan().written_slots, slot); }

  void bind_captures() {
    std::vector<Tensor> written_captures;
    for (std::size_t index = 0; index < captured_.size(); ++index) {
      if (writes(capture_slot(index))) written_captures.push_back(captured_[index]);
      replay_.bind(capture_slot(index), captured_[index].data().address());
    }
    among_captures_.assign(captured_);
    among_written_captures_.assign(written_captures);
    for (const Tensor& written : written_captures) {
      if (among_captures_.count(written) > 1) {
        fail<ValueError>("compile: the function writes to memory that it also reaches through another wrap()");
      }
    }
  }

  void bind_input(std::size_t index, const Tensor& input) {
    Port& port = inputs_[index];
    require_unshared(index, input);
    if (!same_live_rows(input.data().live_rows, live_rows_[index])) {
      fail<ValueError>("program: input {} has other live rows than its example; pass the count as an input", index);
    }
    const bool usable = input.data().layout == port.layout() || (input.is_contiguous() && is_dense(port.layout()));
    replay_.bind(index, port.enter(input, usable, replay_.is_recorded()));
  }

  void bind_output(std::size_t index, const Tensor& output) {
    require_writable("run_into", output);
    const bool usable = output.is_contiguous() && among_inputs_.count(output) == 0 &&
                        among_outputs_.count(output) <= 1 && among_captures_.count(output) == 0;
    replay_.bind(output_slot(index), outputs_[index].enter(output, usable, replay_.is_recorded()));
  }

  static void require_like(std::string_view role, std::span<const Tensor> given, std::span<const Port> expected) {
    if (given.size() != expected.size()) {
      fail<ValueError>("program: it has {} {}s, but was given {}", expected.size(), role, given.size());
    }
    for (std::size_t index = 0; index < given.size(); ++index) {
      const Tensor& tensor = given[index];
      const Layout& layout = expected[index].layout();
      const auto mismatch = [&] {
        return fmt::format("program: {} {} is {}, but it was compiled for {}{}", role, index, to_string(tensor),
                           name(layout.dtype), to_string(layout.shape));
      };
      if (tensor.dtype() != layout.dtype) throw TypeError(mismatch());
      if (tensor.shape() != layout.shape) throw ShapeError(mismatch());
      if (&tensor.device() != &expected[index].device()) {
        fail<DeviceError>("program: {} {} is on another device", role, index);
      }
      if (is_traced(tensor)) fail<ValueError>("program: {} {} is a traced value", role, index);
    }
  }

  /// The plan ordered its steps as if no two operands shared memory, which matters only if one is written.
  void require_unshared(std::size_t index, const Tensor& input) const {
    const bool written = writes(index);
    if (written) require_writable("program", input);
    if (written ? among_inputs_.count(input) > 1 || among_captures_.count(input) > 0
                : among_written_captures_.count(input) > 0) {
      fail<ValueError>("program: input {} shares memory with another operand, and one of them is written to", index);
    }
  }

  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  /// Of each input. The plan has captured these counts.
  std::vector<Tensor> live_rows_;
  std::vector<Tensor> captured_;
  std::vector<std::shared_ptr<Buffer>> moved_weights_;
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
  if (graph.inputs.empty() && graph.nodes.empty()) {
    fail<ValueError>("compile: the function has no inputs and applies no ops");
  }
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

std::string Program::describe() const { return to_text(state_->plan()); }

std::string Program::graphviz() const { return to_graphviz(state_->plan()); }

}  // namespace treadle
