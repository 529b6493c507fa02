#include "compile/soft_cap.h"

#include <optional>

#include "compile/rewriter.h"
#include "ops/activation.h"
#include "ops/binary.h"
#include "ops/elementwise_rules.h"

namespace treadle {
namespace {

using ops::Arithmetic;
using ops::SoftCap;

/// tanh(x * inner) and tanh(x / inner), as a cap of 1.
std::optional<SoftCap> tanh_of_scaled(const Op& first, const Op& second) {
  const auto* inner = first.as<ops::BinaryWithNumber>();
  const auto* activate = second.as<ops::Activate>();
  if (inner == nullptr || activate == nullptr || activate->activation != Activation::tanh) return std::nullopt;
  const bool divides = inner->arithmetic == Arithmetic::divide && !inner->number_first;
  if (!divides && inner->arithmetic != Arithmetic::multiply) return std::nullopt;
  return SoftCap{divides, static_cast<float>(inner->number), 1};
}

/// That times `outer`.
std::optional<SoftCap> scaled_cap(const Op& first, const Op& second) {
  const auto* cap = first.as<SoftCap>();
  const auto* outer = second.as<ops::BinaryWithNumber>();
  if (cap == nullptr || cap->outer != 1 || outer == nullptr || outer->arithmetic != Arithmetic::multiply) {
    return std::nullopt;
  }
  return SoftCap{cap->divides, cap->inner, static_cast<float>(outer->number)};
}

}  // namespace

Signature ops::SoftCap::infer(Layouts inputs) const { return elementwise_signature(DType::f32, inputs); }

bool numbers_into_tanh(Rewriter& graph, std::size_t index, const Node& node) {
  const std::optional<std::size_t> producer = graph.private_producer(node.inputs[0]);
  if (!producer) return false;
  const Node& first = *graph.node(*producer);
  std::optional<SoftCap> fused = tanh_of_scaled(first.op, node.op);
  if (!fused) fused = scaled_cap(first.op, node.op);
  return fused && graph.merge(index, {*producer}, {*fused, first.inputs, node.outputs});
}

}  // namespace treadle
