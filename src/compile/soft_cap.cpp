#include "compile/soft_cap.h"

#include <optional>

#include "compile/rewriter.h"
#include "ops/activation.h"
#include "ops/binary.h"
#include "ops/elementwise_rules.h"

namespace treadle {

Signature ops::SoftCap::infer(Layouts inputs) const { return elementwise_signature(DType::f32, inputs); }

bool numbers_into_tanh(Rewriter& graph, std::size_t index, const Node& node) {
  using ops::Arithmetic;
  const auto* outer = node.op.as<ops::BinaryWithNumber>();
  if (outer == nullptr || outer->arithmetic != Arithmetic::multiply) return false;

  const std::optional<std::size_t> middle = graph.private_producer(node.inputs[0]);
  const auto* activate = middle ? graph.node(*middle)->op.as<ops::Activate>() : nullptr;
  if (activate == nullptr || activate->activation != Activation::tanh) return false;

  const std::optional<std::size_t> first = graph.private_producer(graph.node(*middle)->inputs[0]);
  const auto* inner = first ? graph.node(*first)->op.as<ops::BinaryWithNumber>() : nullptr;
  if (inner == nullptr || inner->number_first) return false;
  const bool divides = inner->arithmetic == Arithmetic::divide;
  if (!divides && inner->arithmetic != Arithmetic::multiply) return false;

  const ops::SoftCap fused{divides, static_cast<float>(inner->number), static_cast<float>(outer->number)};
  return graph.merge(index, {*first, *middle}, {fused, graph.node(*first)->inputs, node.outputs});
}

}  // namespace treadle
