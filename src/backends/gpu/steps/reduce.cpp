#include "ops/reduce.h"

#include "backends/gpu/calls/reduce.h"
#include "backends/gpu/steps.h"
#include "backends/gpu/steps/teams.h"
#include "ops/cumsum.h"
#include "ops/sizes_around.h"

namespace treadle::gpu {
namespace {

/// A group then spans at least 8 rows, so its loads fill whole sectors whether it goes along rows or across them.
constexpr std::int64_t kLargestReducingTeam = Variant::kGroupSize / 8;

Summing summing_for(ops::Reduction reduction, DType dtype) {
  if (reduction == ops::Reduction::logsumexp) return kOfExponentials;
  if (reduction != ops::Reduction::sum && reduction != ops::Reduction::mean) return kOfExtremes;
  return is_integer(dtype) ? kOfIntegers : kOfFloats;
}

void write_reduce(Recipe& recipe, const NodeSpec& spec) {
  const ops::Reduction reduction = spec.op.as<ops::Reduce>()->reduction;
  const Variant variant{"reduce.cl", {{"SUMMING", summing_for(reduction, spec.inputs[0].dtype)}}};
  const View x = rows_of(spec.inputs[0]);
  ReduceCall call{.x = TeamRows{x},
                  .terms = x.width,
                  .across_rows = x.axes > 0 && x.strides[0] < x.step,
                  .reduction = static_cast<i32>(reduction)};
  for (Operand earlier;;) {
    call.x.team = team_for(call.terms, kTeamBatch, kLargestReducingTeam);
    call.chunks = std::max<i64>(ceil_divide(call.terms, call.x.team * kReducedByItem), 1);
    const bool is_last = call.chunks == 1;
    const Operand out = is_last ? output(0) : recipe.scratch(x.rows * call.chunks * i64{sizeof(RowSummary)});
    recipe.launch(variant, "reduce_chunks", groups_for(call.x, call.chunks), {input(0), earlier, out}, call);
    if (is_last) return;
    earlier = out;
    call.terms = call.chunks;
    call.across_rows = false;
  }
}

void write_running_sums(Recipe& recipe, const Layout& layout, bool reversed, Operand x, Operand out) {
  const TeamRows rows = team_rows(layout, kScannedByItem);
  const CumsumCall call{rows, ceil_divide(rows.view.width, rows.team * kScannedByItem), reversed};
  const std::int64_t groups = groups_for(rows, call.chunks);
  Operand carries;
  if (call.chunks > 1) {
    const Layout of_chunks =
        dense_layout(is_integer(layout.dtype) ? DType::i64 : DType::f32, ops::with_size(layout.shape, -1, call.chunks));
    const Operand totals = recipe.scratch(extent_bytes(of_chunks));
    carries = recipe.scratch(extent_bytes(of_chunks));
    recipe.launch({"cumsum.cl"}, "scan_chunks", groups, {x, Operand{}, totals, Operand{}}, call);
    write_running_sums(recipe, of_chunks, false, totals, carries);
  }
  recipe.launch({"cumsum.cl"}, "scan_chunks", groups, {x, carries, Operand{}, out}, call);
}

void write_cumsum(Recipe& recipe, const NodeSpec& spec) {
  write_running_sums(recipe, spec.inputs[0], spec.op.as<ops::Cumsum>()->reversed, input(0), output(0));
}

}  // namespace

Steps reduce_steps() { return {{ops::Reduce::kName, write_reduce}, {ops::Cumsum::kName, write_cumsum}}; }

}  // namespace treadle::gpu
