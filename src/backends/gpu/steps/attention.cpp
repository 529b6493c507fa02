#include "backends/gpu/calls/attention.h"

#include <algorithm>
#include <array>
#include <limits>

#include "backends/gpu/steps.h"
#include "backends/gpu/steps/create.h"
#include "backends/gpu/steps/decode.h"
#include "backends/gpu/steps/matmul.h"
#include "backends/gpu/views.h"
#include "ops/attention.h"
#include "ops/checks.h"

namespace treadle::gpu {
namespace {

using Roles = ops::AttentionRoles;

static_assert(int{kRoleKeyMask} == Roles::kKeyMask && int{kRoleArrived} == Roles::kRoles);

constexpr float kHidden = -std::numeric_limits<float>::infinity();
constexpr std::int64_t kGroupsPerUnit = 2;

/// What the forward and the backward pass have in common. Making one lists the sequences.
class AttentionWriter {
 public:
  AttentionWriter(Recipe& recipe, const ops::Attention& op, const NodeSpec& spec)
      : recipe_(recipe), call_(call_for(op, op.sizes(std::span(spec.inputs).first(op.given.count())))) {
    const int outer_rank = spec.inputs[0].shape.rank() - 3;
    int index = 0;
    for (int role = 0; index < std::ssize(spec.inputs); ++role) {
      if (role < Roles::kRoles && !op.given.has(role)) continue;
      const bool is_offsets = role == kRoleQueryOffsets || role == kRoleKeyOffsets;
      describe(role, input(index), spec.inputs[index], is_offsets ? 0 : outer_rank);
      ++index;
    }
    const std::int64_t count = call_.batch * call_.sequences;
    sequences_ = recipe.scratch(count * std::int64_t{sizeof(AttentionSequence)});
    recipe.launch({"attention_sequences.cl"}, "list_sequences", groups_for(count),
                  {recipe.table(std::as_bytes(std::span(outer_axes_))), operands_[kRoleQueryOffsets],
                   operands_[kRoleKeyOffsets], operands_[kRoleKeyLengths], sequences_},
                  call_);
  }

  const AttentionCall& call() const { return call_; }
  Operand operand(int role) const { return operands_.at(role); }
  bool has(int role) const { return call_.operands[role].is_given != 0; }

  /// The rows of the result that a sequence can hold.
  std::int64_t rows() const { return call_.sequences > 0 ? call_.batch * call_.queries * call_.heads : 0; }

  /// For tiles of `count` rows or keys in each index of the batch, whose rows have `task_heads` heads.
  AttentionCall tiled(std::int64_t count, std::int64_t task_heads) const {
    AttentionCall call = call_;
    call.task_heads = task_heads;
    call.tiles = count / kAttentionTile + call.sequences;
    return call;
  }

  /// Runs a kernel whose parameters are PROBLEM_INPUTS and then `more`.
  void launch(std::string_view file, std::string_view kernel, std::int64_t groups, const std::vector<Operand>& more,
              const AttentionCall& call) const {
    std::vector<Operand> all(operands_.begin(), operands_.begin() + kRoleKeyMask + 1);
    all.push_back(sequences_);
    all.insert(all.end(), more.begin(), more.end());
    if (rows() > 0) recipe_.launch({file}, kernel, groups, std::move(all), call);
  }

  /// Gives a group to each slab of each tile, of the keys if `role` is theirs or the values', and else of the rows.
  void launch_tiles(std::string_view file, std::string_view kernel, int role, std::int64_t width,
                    const std::vector<Operand>& more) const {
    const bool of_keys = role == kRoleKeys || role == kRoleValues;
    AttentionCall call = tiled(of_keys ? call_.keys : call_.queries * call_.heads_per_kv, call_.heads_per_kv);
    // The first slab also gives the log-sum-exp, even if it has no channel.
    call.parts = std::max<std::int64_t>(ceil_divide(width, kSlabChannels), 1);
    call.role = role;
    launch(file, kernel, call.batch * call.kv_heads * call.tiles * call.parts, more, call);
  }

 private:
  static AttentionCall call_for(const ops::Attention& op, const ops::AttentionSizes& n) {
    return {.batch = n.batch,
            .sequences = n.sequences,
            .queries = n.queries,
            .keys = n.keys,
            .heads = n.heads,
            .kv_heads = n.kv_heads,
            .head_dim = n.head_dim,
            .value_dim = n.value_dim,
            .table_rows = n.table_rows,
            .table_width = n.table_width,
            .before = op.before,
            .after = op.after,
            .origin = op.origin,
            .grid_width = op.grid_width,
            .scale = op.scale,
            .soft_cap = op.soft_cap,
            .heads_per_kv = n.group};
  }

  /// The kernels read floats and q8_0. Keys and values of any other format are first decoded into scratch.
  void describe(int role, Operand operand, Layout layout, int outer_rank) {
    if (is_quantized(layout.dtype) && layout.dtype != DType::q8_0) {
      const Layout floats = dense_layout(DType::f32, layout.shape);
      const Operand decoded = recipe_.scratch(extent_bytes(floats));
      if (layout.shape.count() > 0) write_decode(recipe_, layout, operand, decoded);
      operand = decoded;
      layout = floats;
    }
    const int inner_rank = layout.shape.rank() - outer_rank;
    operands_.at(role) = operand;
    outer_axes_.at(role) = elements_of(
        {layout.dtype, ops::outer_axes(layout.shape, inner_rank), ops::outer_axes(layout.strides, inner_rank)});
    call_.operands[role] = {.dtype = static_cast<i32>(layout.dtype), .is_given = 1};
    std::copy_n(layout.strides.begin() + outer_rank, inner_rank, call_.operands[role].strides);
  }

  Recipe& recipe_;
  AttentionCall call_;
  std::array<Operand, kAttentionRoles> operands_;
  std::array<View, kAttentionRoles> outer_axes_{};
  Operand sequences_;
};

void write_attention(Recipe& recipe, const NodeSpec& spec) {
  const AttentionWriter writer(recipe, *spec.op.as<ops::Attention>(), spec);
  if (!writer.has(kRoleValues)) {
    write_constant(recipe, output(0), spec.outputs[0], kHidden);
    writer.launch_tiles("attention.cl", "write_scores", kRoleQueries, 0, {output(0)});
    return;
  }
  if (writer.has(kRoleQueryOffsets)) {
    // Some queries may be of no sequence.
    write_constant(recipe, output(0), spec.outputs[0], 0);
    write_constant(recipe, output(1), spec.outputs[1], kHidden);
  }
  writer.launch_tiles("attention.cl", "attend", kRoleQueries, writer.call().value_dim, {output(0), output(1)});
}

Operand write_moments(Recipe& recipe, const AttentionWriter& writer) {
  if (!writer.has(kRoleValues)) return {};
  const Operand moments = recipe.scratch(writer.rows() * std::int64_t{sizeof(RowMoments)});
  writer.launch(
      "attention_backward.cl", "find_moments", groups_for(writer.rows()),
      {writer.operand(kRoleArrived), {}, writer.operand(kRoleResult), writer.operand(kRoleLogTotals), moments},
      writer.call());
  return moments;
}

void write_term_gradients(Recipe& recipe, const AttentionWriter& writer, const NodeSpec& spec, Operand moments) {
  const Roles wanted = spec.op.as<ops::AttentionBackward>()->wanted;
  const auto gradient = [&](int role) { return output(wanted.has(role) ? wanted.index(role) : -1); };
  AttentionCall call = writer.tiled(writer.call().queries, 1);
  const std::int64_t planes = call.batch * call.heads;
  call.parts = std::min(ceil_divide(kGroupsPerUnit * recipe.target().compute_units, planes), call.tiles);

  const Shape table = {planes, call.table_rows, call.table_width};
  const bool has_parts = wanted.has(kRoleTable) && call.parts > 1;
  const PartialSums tables(recipe, dense_layout(DType::f32, table), has_parts ? call.parts : 1);
  const Operand of_tables = tables.destination(gradient(kRoleTable));
  if (has_parts) write_constant(recipe, of_tables, dense_layout(DType::f32, {call.parts, table.count()}), 0);
  writer.launch("attention_terms.cl", "term_gradients", planes * call.parts,
                {writer.operand(kRoleArrived), moments, gradient(kRoleBias), gradient(kRoleSlopes), of_tables,
                 gradient(kRoleRelativeQueries)},
                call);
  tables.write_total(recipe, gradient(kRoleTable));
}

void write_attention_backward(Recipe& recipe, const NodeSpec& spec) {
  const auto& op = *spec.op.as<ops::AttentionBackward>();
  const AttentionWriter writer(recipe, op.forward, spec);
  const Operand moments = write_moments(recipe, writer);
  const bool has_gaps = writer.has(kRoleQueryOffsets) || writer.has(kRoleKeyLengths) || writer.rows() == 0;
  bool wants_terms = false;
  for (int role = 0; role < kRoleKeyMask; ++role) {
    if (!op.wanted.has(role)) continue;
    const int index = op.wanted.index(role);
    const bool is_term = role >= kRoleBias;
    wants_terms = wants_terms || is_term;
    if (is_term || has_gaps) write_constant(recipe, output(index), spec.outputs[index], 0);
    if (is_term) continue;
    writer.launch_tiles("attention_backward.cl", role == kRoleQueries ? "query_gradient" : "key_gradient", role,
                        spec.outputs[index].shape[-1], {writer.operand(kRoleArrived), moments, output(index)});
  }
  if (wants_terms && writer.rows() > 0) write_term_gradients(recipe, writer, spec, moments);
}

}  // namespace

Steps attention_steps() {
  return {{ops::Attention::kName, write_attention}, {ops::AttentionBackward::kName, write_attention_backward}};
}

}  // namespace treadle::gpu
