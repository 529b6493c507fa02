#include "ops/attention.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "core/apply.h"
#include "ops/checks.h"

namespace treadle::ops {
namespace {

using Roles = AttentionRoles;

constexpr std::array<std::string_view, Roles::kRoles> kRoleNames = {"q",
                                                                    "k",
                                                                    "v",
                                                                    "bias",
                                                                    "slopes",
                                                                    "relative.table",
                                                                    "relative.queries",
                                                                    "key_mask",
                                                                    "query_offsets",
                                                                    "key_offsets",
                                                                    "key_lengths"};

Shape joined(Shape outer, const Shape& inner) {
  for (const std::int64_t size : inner) outer.push_back(size);
  return outer;
}

void require_type(std::string_view op, int role, const Layout& operand) {
  if (role >= Roles::kKeyMask) {
    require_dtype(op, kRoleNames.at(role), operand, role == Roles::kKeyMask ? DType::i8 : DType::i32);
  } else if (!is_quantized(operand.dtype) || (role != Roles::kKeys && role != Roles::kValues)) {
    require_float(op, kRoleNames.at(role), operand);
  }
}

}  // namespace

std::string_view AttentionRoles::name(int role) { return kRoleNames.at(role); }

Shape AttentionRoles::shape(int role, const Shape& outer, const AttentionSizes& n, bool has_offsets) {
  switch (role) {
    case kQueries:
      return joined(outer, {n.queries, n.heads, n.head_dim});
    case kKeys:
      return joined(outer, {n.keys, n.kv_heads, n.head_dim});
    case kValues:
      return joined(outer, {n.keys, n.kv_heads, n.value_dim});
    case kBias:
      return joined(outer, {n.heads, n.queries, n.keys});
    case kSlopes:
      return joined(outer, {n.queries, n.heads, 1});
    case kTable:
      return joined(outer, {n.heads, n.table_rows, n.table_width});
    case kRelativeQueries:
      return joined(outer, {n.queries, n.heads, n.table_width});
    case kKeyMask:
      return joined(outer, {n.keys});
    case kKeyLengths:
      return has_offsets ? joined(outer, {n.sequences}) : outer;
    default:
      return {n.sequences + 1};
  }
}

AttentionSizes Attention::sizes(std::span<const Shape> shapes) const {
  const auto size = [&](int role, int axis, std::int64_t otherwise = 0) {
    return given.has(role) ? shapes[given.index(role)][axis] : otherwise;
  };
  const std::int64_t heads = size(Roles::kQueries, -2);
  const std::int64_t kv_heads = size(Roles::kKeys, -2);
  return {.batch = outer_axes(shapes[0], 3).count(),
          .sequences = size(Roles::kQueryOffsets, 0, 2) - 1,
          .queries = size(Roles::kQueries, -3),
          .keys = size(Roles::kKeys, -3),
          .heads = heads,
          .kv_heads = kv_heads,
          .group = std::max<std::int64_t>(heads / std::max<std::int64_t>(kv_heads, 1), 1),
          .head_dim = size(Roles::kQueries, -1),
          .value_dim = size(Roles::kValues, -1),
          .table_rows = size(Roles::kTable, -2),
          .table_width = size(Roles::kTable, -1)};
}

AttentionSizes Attention::sizes(Layouts inputs) const {
  std::vector<Shape> shapes;
  for (const Layout& input : inputs) shapes.push_back(input.shape);
  return sizes(shapes);
}

void Attention::require_span(std::string_view role, std::int64_t first, std::int64_t end, std::int64_t size) const {
  if (first < 0 || first > end || end > size) {
    fail<IndexError>("{}: {} give a sequence [{}, {}), which does not lie within [0, {})", caller(), role, first, end,
                     size);
  }
}

Signature Attention::infer(Layouts inputs) const {
  const AttentionSizes n = sizes(inputs);
  const Shape outer = outer_axes(inputs[0].shape, 3);
  for (int role = 0; role < Roles::kRoles; ++role) {
    if (!given.has(role)) continue;
    const Layout& operand = inputs[given.index(role)];
    require_type(caller(), role, operand);
    require_shape(caller(), kRoleNames.at(role), operand,
                  Roles::shape(role, outer, n, given.has(Roles::kQueryOffsets)));
    if (std::ranges::any_of(operand.shape, [](std::int64_t size) { return size > kLongestAxis; })) {
      fail<LimitError>("{}: {} {} has an axis of 2^31 or more", caller(), kRoleNames.at(role),
                       to_string(operand.shape));
    }
  }
  if (n.heads != 0 && n.heads != n.group * n.kv_heads) {
    fail<ShapeError>("{}: the heads of q {} are no multiple of those of k {}", caller(), to_string(inputs[0].shape),
                     to_string(inputs[1].shape));
  }
  if (!given.has(Roles::kValues)) return {{Result::fresh(DType::f32, joined(outer, {n.heads, n.queries, n.keys}))}};
  return {{Result::fresh(inputs[0].dtype, joined(outer, {n.queries, n.heads, n.value_dim})),
           Result::fresh(DType::f32, joined(outer, {n.queries, n.heads}))}};
}

// No public function returns the log-sum-exp, so only the first result has a gradient.
Gradients Attention::gradient(const GradientCall& call) const {
  std::vector<Tensor> inputs;
  for (int input = 0; input < call.inputs(); ++input) inputs.push_back(call.input(input));
  inputs.push_back(call.gradient());
  if (given.has(Roles::kValues)) inputs.insert(inputs.end(), {call.output(0), call.output(1)});

  Roles wanted;
  for (int role = 0; role < Roles::kKeyMask; ++role) {
    if (given.has(role) && call.wants(given.index(role))) wanted.add(role);
  }
  if (wanted.count() == 0) return {};
  const std::vector<Tensor> results = apply_all(AttentionBackward{*this, wanted}, std::move(inputs));
  Gradients gradients(call.inputs());
  for (int role = 0; role < Roles::kKeyMask; ++role) {
    if (wanted.has(role)) gradients[given.index(role)] = results[wanted.index(role)];
  }
  return gradients;
}

Signature AttentionBackward::infer(Layouts inputs) const {
  const int count = forward.given.count();
  require_shape(kName, "the gradient", inputs[count], forward.infer(inputs.first(count)).results[0].layout.shape);
  Signature signature;
  for (int role = 0; role < Roles::kKeyMask; ++role) {
    if (!wanted.has(role)) continue;
    signature.results.push_back(Result::fresh(DType::f32, inputs[forward.given.index(role)].shape));
  }
  return signature;
}

}  // namespace treadle::ops
