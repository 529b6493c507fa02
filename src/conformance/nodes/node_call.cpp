#include "conformance/nodes/node_call.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>

#include "compile/fused_ops.h"
#include "conformance/checker.h"
#include "conformance/elements.h"
#include "conformance/nodes/node_bounds.h"
#include "conformance/operands.h"
#include "conformance/weights.h"
#include "core/apply.h"
#include "core/tensor_data.h"
#include "ops/expert_linear.h"
#include "ops/linear.h"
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

Outcome check_as_it_is(const NodeCall& call, Device& device) {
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
  } catch (const MemoryError&) {
    throw;
  } catch (const std::exception& error) {
    return {Status::fail, std::string(stage) + error.what() + doubt_about_packing(call, device)};
  }
  return outcome;
}

/// The allowance for rounding activations to 8 bits grows with a product's width, until it would hide a lost block.
/// These calls have the node's block weights and need none. A norm would spoil them, so they do without.
std::vector<NodeCall> with_exact_activations(const NodeCall& call) {
  const auto* fused = call.op.as<ops::FusedLinear>();
  const bool is_product = fused != nullptr || call.op.as<ops::Linear>() || call.op.as<ops::ExpertLinear>();
  const auto has_blocks = [](const Operand& operand) { return is_quantized(operand.tensor.dtype()); };
  if (!is_product || std::ranges::none_of(call.operands, has_blocks)) return {};

  Random random(0);
  const Tensor& given = call.operands.front().tensor;
  NodeCall whole = call;
  whole.operands.front() = exact_activations(random, given.shape(), given.dtype());
  if (fused == nullptr || !fused->normalized) return {whole};
  std::vector<NodeCall> products;
  for (const Operand& weight : call.operands) {
    if (!has_blocks(weight)) continue;
    products.push_back({ops::Linear{}, {whole.operands.front(), weight}, call.has_live_rows});
    if (call.has_live_rows) products.back().operands.push_back(call.operands.back());
  }
  return products;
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
  Outcome outcome = check_as_it_is(call, device);
  if (outcome.status != Status::ok) return outcome;
  for (const NodeCall& sharper : with_exact_activations(call)) {
    const Outcome second = check_as_it_is(sharper, device);
    if (second.status == Status::fail) return {Status::fail, "with activations that round exactly, " + second.reason};
  }
  return outcome;
}

}  // namespace treadle::conformance
