#include "conformance/nodes/node_call.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>

#include "conformance/checker.h"
#include "conformance/elements.h"
#include "conformance/nodes/node_bounds.h"
#include "conformance/operands.h"
#include "core/apply.h"
#include "core/tensor_data.h"
#include "treadle/error.h"

namespace treadle::conformance {
namespace {

/// A node is the first to show that its weights were packed wrongly.
std::string doubt_about_packing(const NodeCall& call, Device& device) {
  for (std::size_t i = 0; i < call.operands.size(); ++i) {
    const Operand& operand = call.operands[i];
    try {
      if (!operand.packed || bytes_of(place({operand}, device).front()) == bytes_of(operand.tensor)) continue;
    } catch (const Error&) {
      continue;
    }
    return fmt::format("; input {} changes when it is packed and read back, so the fault may be in copy", i);
  }
  return {};
}

}  // namespace

std::vector<Tensor> NodeCall::operator()(std::span<const Tensor> placed) const {
  std::vector<Tensor> inputs(placed.begin(), placed.end() - (has_live_rows ? 1 : 0));
  if (has_live_rows) {
    for (const int input : op.infer(layouts_of(inputs)).row_wise) {
      inputs[input] = with_live_rows(inputs[input], placed.back());
    }
  }
  return apply_all(op, std::move(inputs));
}

Tensor read_operand(Device& device, Address address, const Layout& layout) {
  if (layout.packed) {
    const std::shared_ptr<Buffer> borrowed(std::shared_ptr<void>(), address.buffer);
    const Tensor dense = contiguous(Tensor({&device, borrowed, address.offset, layout}));
    return read_operand(device, dense.data().address(), dense.data().layout);
  }
  const std::int64_t offset = address.offset % kKeptAlignment;
  const std::shared_ptr<Buffer> buffer = reference().allocate(offset + extent_bytes(layout), MemoryUse::whole);
  device.download({address.buffer, address.offset - offset}, std::span(buffer->host(), buffer->bytes()));
  return Tensor({&reference(), buffer, offset, layout});
}

NodeCall read_call(const NodeSpec& spec, Device& device, const Launch& launch) {
  NodeCall call{spec.op, {}, spec.has_live_rows};
  for (std::size_t i = 0; i < spec.inputs.size(); ++i) {
    call.operands.emplace_back(read_operand(device, launch.inputs[i], spec.inputs[i]), spec.inputs[i].packed);
  }
  if (spec.has_live_rows) {
    call.operands.emplace_back(read_operand(device, launch.live_rows, dense_layout(DType::i32, {1})));
  }
  return call;
}

Outcome check_node(const NodeCall& call, Device& device) {
  Outcome outcome;
  std::string_view stage = "on the reference: ";
  try {
    const std::vector<Bounded> expected = node_bounds(call);
    stage = "";
    const std::vector<Tensor> results = call(place(call.operands, device));
    for (std::size_t i = 0; i < expected.size(); ++i) {
      outcome.tolerance_used = std::max(outcome.tolerance_used, compare_values(results[i], expected[i], i));
    }
  } catch (const UnsupportedError& error) {
    return {Status::unsupported, error.what()};
  } catch (const std::exception& error) {
    return {Status::fail, std::string(stage) + error.what() + doubt_about_packing(call, device)};
  }
  return outcome;
}

}  // namespace treadle::conformance
