// The fusion rules of all back ends. Each looks at one node and the producers of its operands, so a chain grows by one
// stage at a time.

#include "compile/fuse.h"

#include <utility>

#include "compile/fused_ops.h"
#include "compile/rewriter.h"
#include "compile/soft_cap.h"
#include "core/tensor_data.h"
#include "ops/binary.h"
#include "ops/linear.h"
#include "ops/paged_attention.h"

namespace treadle {
namespace {

using ops::AffineNorm;
using ops::Arithmetic;
using ops::FusedLinear;
using ops::kAbsent;
using ops::Product;

/// A node seen as a fused op, to which more can be added.
template <class Fused>
struct Draft {
  std::size_t index;
  Fused op;
  std::vector<Tensor> inputs;

  int add_input(const Tensor& input) {
    inputs.push_back(input);
    return static_cast<int>(inputs.size()) - 1;
  }

  /// Takes over input `position` of another draft, if there is one.
  template <class Other>
  int adopt(const Draft<Other>& other, int position) {
    return position == kAbsent ? kAbsent : add_input(other.inputs[position]);
  }

  Node yielding(std::vector<Tensor> outputs) const { return {op, inputs, std::move(outputs)}; }
};

std::optional<Draft<AffineNorm>> as_norm(const Rewriter& graph, std::optional<std::size_t> index) {
  if (!index) return std::nullopt;
  const Node& node = *graph.node(*index);
  if (const auto* norm = node.op.as<ops::Norm>()) return {{*index, AffineNorm{*norm}, node.inputs}};
  if (const auto* norm = node.op.as<AffineNorm>()) return {{*index, *norm, node.inputs}};
  return std::nullopt;
}

std::optional<Draft<FusedLinear>> as_linear(const Rewriter& graph, std::optional<std::size_t> index) {
  if (!index) return std::nullopt;
  const Node& node = *graph.node(*index);
  if (node.op.as<ops::Linear>() != nullptr) return {{*index, FusedLinear{{Product{.weight = 1}}}, node.inputs}};
  if (const auto* linear = node.op.as<FusedLinear>()) return {{*index, *linear, node.inputs}};
  return std::nullopt;
}

bool is_broadcast_row(const Tensor& tensor) {
  for (int axis = 0; axis + 1 < tensor.rank(); ++axis) {
    if (tensor.shape()[axis] > 1 && tensor.strides()[axis] != 0) return false;
  }
  return column_stride(tensor.data().layout) == 1;
}

/// A product's stages, in order. One can be added only if it comes after all that are there.
enum class Stage : std::uint8_t { sum, scale, bias, activation, gate, residual };

Stage last_stage(const Product& product) {
  if (product.residual != kAbsent) return Stage::residual;
  if (product.up != kAbsent) return Stage::gate;
  if (product.activated) return Stage::activation;
  if (product.bias != kAbsent) return Stage::bias;
  return product.scale != kAbsent ? Stage::scale : Stage::sum;
}

/// Tries `rule(operand, other)` on both orders of the operands, if the node is this commutative arithmetic.
template <class Rule>
bool either_order(const Node& node, Arithmetic arithmetic, const Rule& rule) {
  const auto* binary = node.op.as<ops::Binary>();
  if (binary == nullptr || binary->arithmetic != arithmetic) return false;
  return rule(node.inputs[0], node.inputs[1]) || rule(node.inputs[1], node.inputs[0]);
}

/// norm(x) * gain + shift
bool affine_into_norm(Rewriter& graph, std::size_t index, const Node& node) {
  const auto into = [&](int AffineNorm::* stage) {
    return [&, stage](const Tensor& normed, const Tensor& row) {
      auto norm = as_norm(graph, graph.private_producer(normed));
      if (!norm || norm->op.*stage != kAbsent || norm->op.shift != kAbsent || !is_broadcast_row(row)) return false;
      norm->op.*stage = norm->add_input(row);
      return graph.merge(index, {norm->index}, norm->yielding(node.outputs));
    };
  };
  return either_order(node, Arithmetic::multiply, into(&AffineNorm::gain)) ||
         either_order(node, Arithmetic::add, into(&AffineNorm::shift));
}

/// linear(x, w) * scale + bias, and any product + residual
bool operand_into_linear(Rewriter& graph, std::size_t index, const Node& node) {
  const auto into = [&](Stage stage, int Product::* field) {
    return [&, stage, field](const Tensor& product, const Tensor& operand) {
      auto linear = as_linear(graph, graph.private_producer(product));
      const bool fits = stage == Stage::residual ? operand.is_contiguous() : is_broadcast_row(operand);
      if (!linear || !fits || last_stage(linear->op.products[0]) >= stage) return false;
      linear->op.products[0].*field = linear->add_input(operand);
      return graph.merge(index, {linear->index}, linear->yielding(node.outputs));
    };
  };
  return either_order(node, Arithmetic::multiply, into(Stage::scale, &Product::scale)) ||
         either_order(node, Arithmetic::add, into(Stage::bias, &Product::bias)) ||
         either_order(node, Arithmetic::add, into(Stage::residual, &Product::residual));
}

/// activate(gate) * up
bool product_into_gated(Rewriter& graph, std::size_t index, const Node& node) {
  return either_order(node, Arithmetic::multiply, [&](const Tensor& activated, const Tensor& up) {
    const std::optional<std::size_t> producer = graph.private_producer(activated);
    if (!producer) return false;
    const Node& first = *graph.node(*producer);
    const auto* activate = first.op.as<ops::Activate>();
    return activate != nullptr &&
           graph.merge(index, {*producer}, {ops::Gated{activate->activation}, {first.inputs[0], up}, node.outputs});
  });
}

/// activate(linear(x, w)), and gated(linear(x, w), linear(x, up))
bool activation_into_linear(Rewriter& graph, std::size_t index, const Node& node) {
  const auto* activate = node.op.as<ops::Activate>();
  const auto* gated = node.op.as<ops::Gated>();
  if (activate == nullptr && gated == nullptr) return false;
  auto linear = as_linear(graph, graph.private_producer(node.inputs[0]));
  if (!linear || last_stage(linear->op.products[0]) >= Stage::activation) return false;
  Product& product = linear->op.products[0];
  product.activated = true;
  product.activation = activate != nullptr ? activate->activation : gated->activation;
  if (activate != nullptr) return graph.merge(index, {linear->index}, linear->yielding(node.outputs));

  const auto up = as_linear(graph, graph.private_producer(node.inputs[1]));
  if (!up || last_stage(up->op.products[0]) != Stage::sum || !same_view(up->inputs[0], linear->inputs[0])) return false;
  product.up = linear->adopt(*up, up->op.products[0].weight);
  return graph.merge(index, {linear->index, up->index}, linear->yielding(node.outputs));
}

/// Products of one input, such as queries, keys and values, which then prepare that input once.
bool sibling_into_linear(Rewriter& graph, std::size_t index, const Node& node) {
  constexpr int kReadersTried = 4;
  const auto later = as_linear(graph, index);
  if (!later) return false;
  std::optional<std::size_t> reader = index;
  for (int tried = 0; tried < kReadersTried && reader; ++tried) {
    reader = graph.previous_reader(node.inputs[0], *reader);
    auto first = as_linear(graph, reader);
    if (!first || !same_view(first->inputs[0], node.inputs[0])) continue;
    if (first->op.products.size() == FusedLinear::kMaxProducts) return false;

    Product product = later->op.products[0];
    for (int* operand : {&product.weight, &product.scale, &product.bias, &product.up, &product.residual}) {
      *operand = first->adopt(*later, *operand);
    }
    first->op.products.push_back(product);
    std::vector<Tensor> outputs = graph.node(first->index)->outputs;
    outputs.push_back(node.outputs[0]);
    return graph.merge(first->index, {index}, first->yielding(std::move(outputs)));
  }
  return false;
}

/// linear(norm(x), ...)
bool norm_into_linear(Rewriter& graph, std::size_t index, const Node& node) {
  auto linear = as_linear(graph, index);
  if (!linear) return false;
  const auto norm = as_norm(graph, graph.private_producer(node.inputs[0]));
  if (!norm) return false;
  linear->inputs[0] = norm->inputs[0];
  linear->op.normalized = true;
  linear->op.norm = {norm->op.norm, linear->adopt(*norm, norm->op.gain), linear->adopt(*norm, norm->op.shift)};
  return graph.merge(index, {norm->index}, linear->yielding(node.outputs));
}

/// write_cache(pages, rope(keys, table), values, places)
bool rope_into_write_cache(Rewriter& graph, std::size_t index, const Node& node) {
  if (node.op.as<ops::WriteCache>() == nullptr) return false;
  const std::optional<std::size_t> producer = graph.private_producer(node.inputs[ops::WriteCache::kKeys]);
  if (!producer) return false;
  const Node& first = *graph.node(*producer);
  const auto* rope = first.op.as<ops::Rope>();
  if (rope == nullptr) return false;
  Draft<ops::RopeWriteCache> write{index, ops::RopeWriteCache{*rope}, node.inputs};
  write.inputs[ops::WriteCache::kKeys] = first.inputs[0];
  write.add_input(first.inputs[1]);
  return graph.merge(index, {*producer}, write.yielding(node.outputs));
}

/// Narrower floats round between ops, so they stay apart. A cache of any type rounds only at the end.
bool works_in_f32(const Node& node) {
  const bool writes_cache = node.op.as<ops::WriteCache>() != nullptr;
  return (writes_cache ? node.inputs[ops::WriteCache::kKeys] : node.outputs[0]).dtype() == DType::f32;
}

using Rule = bool (*)(Rewriter& graph, std::size_t index, const Node& node);

/// Gives each f32 node in turn to the first of `rules` that takes it.
void sweep(Rewriter& graph, std::initializer_list<Rule> rules) {
  for (std::size_t index = 0; index < graph.size(); ++index) {
    if (graph.node(index) == nullptr || !works_in_f32(*graph.node(index))) continue;
    const Node node = *graph.node(index);
    for (const Rule rule : rules) {
      if (rule(graph, index, node)) break;
    }
  }
}

}  // namespace

std::vector<Node> fuse(const Graph& graph, const Device* fallback) {
  Rewriter rewriter(graph, fallback);
  sweep(rewriter, {numbers_into_tanh});
  sweep(rewriter, {product_into_gated});
  sweep(rewriter, {affine_into_norm, operand_into_linear, activation_into_linear});
  sweep(rewriter, {sibling_into_linear});
  sweep(rewriter, {norm_into_linear, rope_into_write_cache});
  return std::move(rewriter).finish();
}

}  // namespace treadle
