#include "conformance/nodes/node_bounds.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "compile/fused_ops.h"
#include "compile/soft_cap.h"
#include "conformance/cases/attention_bounds.h"
#include "conformance/cases/lines.h"
#include "conformance/cases/model_bounds.h"
#include "conformance/cases/rope_bounds.h"
#include "core/apply.h"
#include "formats/format.h"
#include "ops/attention.h"
#include "ops/binary.h"
#include "ops/checks.h"
#include "ops/copy.h"
#include "ops/create.h"
#include "ops/expert_linear.h"
#include "ops/gather.h"
#include "ops/linear.h"
#include "ops/reduce.h"
#include "ops/slot_recurrence.h"
#include "ops/softmax.h"
#include "ops/sort.h"
#include "ops/take_rows.h"
#include "ops/unary.h"
#include "treadle/ops/create.h"

namespace treadle::conformance {
namespace {

using In = std::vector<Tensor>;
using Results = std::vector<Bounded>;
using Values = std::vector<double>;

/// A product is bounded piece by piece, as each weight takes 20 bytes meanwhile.
constexpr std::int64_t kWeightsAtOnce = 1 << 16;

[[noreturn]] void lacks_rule(std::string_view what) { fail<UnsupportedError>("there is no tolerance for {}", what); }

Results exactly(const Op& op, const In& in) {
  Results results;
  for (const Tensor& result : apply_all(op, in)) results.push_back(exact(result));
  return results;
}

Bounded within(const Tensor& result, const Tensor& magnitudes, double roundings) {
  Values error = values_of(magnitudes);
  for (double& size : error) size = std::abs(size) * roundings * kRoundoff;
  return rounded(result, std::move(error));
}

Results within_own_size(const Op& op, const In& in, double roundings) {
  const Tensor result = apply_all(op, in).front();
  return {is_float(result.dtype()) ? within(result, result, roundings) : exact(result)};
}

/// Of a weight with any outer axes, whose packed layout on the reference is the dense one.
Tensor rows_of(const Tensor& weight, std::int64_t first, std::int64_t count) {
  const Tensor dense = weight.is_packed() ? weight : contiguous(weight);
  const std::int64_t width = weight.size(-1);
  const std::byte* start = dense.data().address().host() + first * stored_bytes(weight.dtype(), width);
  return wrap(start, {count, width}, weight.dtype(), dense.data().buffer, reference());
}

Bounded product(const Bounded& x, const Tensor& weight) {
  const std::int64_t outputs = weight.size(0);
  const std::int64_t step = std::max<std::int64_t>(kWeightsAtOnce / weight.size(1), 1);
  const std::int64_t tokens = x.value.count() / weight.size(1);
  std::vector<Tensor> parts;
  Values error(tokens * outputs);
  for (std::int64_t first = 0; first < outputs; first += step) {
    const std::int64_t count = std::min(step, outputs - first);
    const Bounded part = linear(x, Bounded{rows_of(weight, first, count), {}});
    parts.push_back(part.value);
    for (std::int64_t token = 0; token < tokens; ++token) {
      std::copy_n(part.error.begin() + token * count, count, error.begin() + token * outputs + first);
    }
  }
  return {concat(parts, -1), std::move(error)};
}

Bounded expert_products(const In& in) {
  const Values ids = values_of(in[2]);
  const std::int64_t choices = in[2].size(1);
  const std::int64_t outputs = in[1].size(-2);
  std::vector<Tensor> parts;
  Values error;
  for (std::int64_t slot = 0; slot < std::ssize(ids); ++slot) {
    const auto id = static_cast<std::int64_t>(ids[slot]);
    ops::require_index("expert_linear", "id", id, in[1].count() / in[1].size(-1) / outputs);
    const Tensor x = select(select(in[0], 0, slot / choices), 0, slot % choices);
    const Bounded part = product(exact(x), rows_of(in[1], id * outputs, outputs));
    parts.push_back(part.value);
    error.insert(error.end(), part.error.begin(), part.error.end());
  }
  return {reshape(stack(parts, 0), {in[2].size(0), choices, outputs}), std::move(error)};
}

/// A further operand of a fused op, which has the shape of `like` but for dead rows.
Bounded stage(const Tensor& operand, const Bounded& like) { return exact(slice(operand, 0, 0, like.value.size(0))); }

Bounded normalized(const ops::AffineNorm& op, const In& in) {
  const ops::Norm& norm = op.norm;
  const auto by_length = [&] { return within_own_size(norm, {in[0]}, static_cast<double>(in[0].size(-1)) / 2 + 8)[0]; };
  Bounded y = norm.kind == ops::NormKind::l2    ? by_length()
              : norm.kind == ops::NormKind::rms ? rms_norm(exact(in[0]), norm.epsilon)
                                                : layer_norm(exact(in[0]), norm.epsilon);
  if (op.gain != ops::kAbsent) y = y * stage(in[op.gain], y);
  return op.shift != ops::kAbsent ? y + stage(in[op.shift], y) : y;
}

Results fused_products(const ops::FusedLinear& op, const In& in) {
  const Bounded x = op.normalized ? normalized(op.norm, in) : exact(in[0]);
  Results results;
  for (const ops::Product& stages : op.products) {
    Bounded y = product(x, in[stages.weight]);
    if (stages.scale != ops::kAbsent) y = y * stage(in[stages.scale], y);
    if (stages.bias != ops::kAbsent) y = y + stage(in[stages.bias], y);
    if (stages.activated) y = activate(y, stages.activation);
    if (stages.up != ops::kAbsent) y = y * product(x, in[stages.up]);
    results.push_back(stages.residual != ops::kAbsent ? y + stage(in[stages.residual], y) : y);
  }
  return results;
}

Bounded rotated(const ops::Rope& op, const Tensor& x, const Tensor& table) {
  if (op.reversed) lacks_rule("the gradient of rope");
  return rope(exact(x), exact(table), op.pairing);
}

/// Pages whose elements were within `error` before they were stored. Those with no error must be exact.
Bounded stored(const Tensor& pages, Values error) {
  if (is_float(pages.dtype())) {
    Bounded bounded = rounded(pages, error);
    for (std::size_t i = 0; i < error.size(); ++i) bounded.error[i] = error[i] > 0 ? bounded.error[i] : 0;
    return bounded;
  }
  // A block of q8_0 may have the next code, and the next f16 as its scale.
  const Values values = values_of(pages);
  const std::int64_t block = block_size(pages.dtype());
  for (std::int64_t first = 0; first < std::ssize(error); first += block) {
    const double doubt = *std::max_element(&error[first], &error[first] + block);
    const auto [low, high] = std::minmax_element(&values[first], &values[first] + block);
    const double allowed = 2 * doubt + std::max(-*low, *high) * (1.0 / 127 + 0x1p-9) + 127 * 0x1p-24;
    if (doubt > 0) std::fill_n(&error[first], block, allowed);
  }
  return {pages, std::move(error)};
}

Results rotated_into_cache(const ops::RopeWriteCache& op, In in) {
  using Write = ops::WriteCache;
  const Bounded keys = rotated(op.rope, in[Write::kKeys], in[ops::RopeWriteCache::kTable]);
  in.pop_back();
  in[Write::kKeys] = keys.value;
  const std::vector<Tensor> pages = apply_all(Write{}, in);

  // The same write takes each error to the place of its key.
  in[ops::PagedInputs::kValuePages] = zeros(pages[0].shape(), DType::f32, reference());
  in[ops::PagedInputs::kKeyPages] = packed_replica(in[ops::PagedInputs::kValuePages]);
  in[Write::kKeys] = encoded(std::vector<float>(keys.error.begin(), keys.error.end()), keys.value.shape(), DType::f32);
  return {stored(pages[0], values_of(apply_all(Write{}, in)[0])), exact(pages[1])};
}

Bounded attended(const ops::PagedAttention& op, const In& in) {
  using Paged = ops::PagedInputs;
  const bool has_bias = std::ssize(in) > ops::PagedAttention::kDistanceBias;
  return bounded_paged_attention(in[ops::PagedAttention::kQueries], {in[Paged::kKeyPages], in[Paged::kValuePages]},
                                 {in[Paged::kPositions], in[Paged::kSequences], in[Paged::kPageTable]},
                                 {op.scale, op.window, op.soft_cap, has_bias ? in.back() : Tensor()});
}

Bounded attended(const ops::Attention& op, const In& in) {
  using Roles = ops::AttentionRoles;
  const auto given = [&](int role) { return op.given.has(role) ? in[op.given.index(role)] : Tensor(); };
  if (in[0].rank() != 3 || !given(Roles::kValues) || given(Roles::kSlopes) || given(Roles::kRelativeQueries)) {
    lacks_rule("this form of attention");
  }
  AttentionOptions options{.scale = op.scale,
                           .window = {op.before, op.after},
                           .soft_cap = op.soft_cap,
                           .key_mask = given(Roles::kKeyMask),
                           .bias = given(Roles::kBias),
                           .query_offsets = given(Roles::kQueryOffsets),
                           .key_offsets = given(Roles::kKeyOffsets),
                           .key_lengths = given(Roles::kKeyLengths)};
  if (const Tensor table = given(Roles::kTable)) {
    options.relative = {transpose(squeeze(table, -1)), {}, op.origin, op.grid_width};
  }
  return bounded_attention({in[0], in[1], in[2], options});
}

/// The same recurrence over absolute values gives the magnitudes. `signed_inputs` only enter through an exponential.
Results recurred(const Op& op, const In& in, double roundings, std::initializer_list<int> signed_inputs = {}) {
  In sizes;
  for (const Tensor& input : in) sizes.push_back(is_float(input.dtype()) ? abs(input) : input);
  for (const int input : signed_inputs) sizes[input] = in[input];
  const std::vector<Tensor> magnitudes = apply_all(op, sizes);
  const std::vector<Tensor> results = apply_all(op, in);
  return {within(results[0], magnitudes[0], roundings), within(results[1], magnitudes[1], roundings)};
}

Results scanned(const ops::SlotScan& op, const In& in) {
  using Scan = ops::ScanInputs;
  const auto roundings = static_cast<double>((in[Scan::kV].size(0) + 1) * (in[Scan::kK].size(-1) + 13));
  if (op.form != ops::ScanForm::selective) return recurred(op, in, roundings);
  // exp magnifies the rounding of its argument, and what has decayed by more than e^88 is gone.
  return recurred(op, in, roundings + 2 * 88, {Scan::kStep, Scan::kRate});
}

Results reduced(const ops::Reduce& op, const In& in) {
  if (op.reduction == ops::Reduction::logsumexp) lacks_rule("logsumexp");
  const bool sums = op.reduction == ops::Reduction::sum || op.reduction == ops::Reduction::mean;
  if (!sums || !is_float(in[0].dtype())) return exactly(op, in);
  return {within(apply(op, {in[0]}), apply(op, {finite_sizes(in[0])}), sum_roundings(in[0].size(-1)))};
}

Bounded capped(const ops::SoftCap& op, const Tensor& x) {
  const Tensor result = tanh(op.divides ? x / op.inner : x * op.inner) * op.outer;
  return within(result, result, 12);
}

template <class... Definitions>
bool is_any(const Op& op) {
  return ((op.as<Definitions>() != nullptr) || ...);
}

Results bounds_of(const Op& op, const In& in) {
  using namespace ops;
  const auto arithmetic = [&](Arithmetic kind) {
    return kind == Arithmetic::divide ? within_own_size(op, in, 5) : exactly(op, in);
  };
  if (is_any<TakeRows, WriteCache, Gather, Sort, Fill>(op)) return exactly(op, in);
  if (is_any<Copy>(op) && (in[0].dtype() == in[1].dtype() || !is_quantized(in[1].dtype()))) return exactly(op, in);
  if (is_any<Linear>(op)) return {product(exact(in[0]), in[1])};
  if (is_any<ExpertLinear>(op)) return {expert_products(in)};
  if (is_any<Unary>(op)) return within_own_size(op, in, 3);
  if (is_any<SlotConv>(op)) return recurred(op, in, static_cast<double>(in[SlotConv::kTaps].size(0)));
  if (const auto* its = op.as<FusedLinear>()) return fused_products(*its, in);
  if (const auto* its = op.as<Norm>()) return {normalized({*its}, in)};
  if (const auto* its = op.as<AffineNorm>()) return {normalized(*its, in)};
  if (const auto* its = op.as<Binary>()) return arithmetic(its->arithmetic);
  if (const auto* its = op.as<BinaryWithNumber>()) return arithmetic(its->arithmetic);
  if (const auto* its = op.as<Activate>()) return {activate(exact(in[0]), its->activation)};
  if (const auto* its = op.as<Gated>()) return {gated(exact(in[0]), exact(in[1]), its->activation)};
  if (const auto* its = op.as<SoftCap>()) return {capped(*its, in[0])};
  if (const auto* its = op.as<Rope>()) return {rotated(*its, in[0], in[1])};
  if (const auto* its = op.as<RopeWriteCache>()) return rotated_into_cache(*its, in);
  if (const auto* its = op.as<PagedAttention>()) return {attended(*its, in)};
  if (const auto* its = op.as<Attention>()) return {attended(*its, in)};
  if (const auto* its = op.as<SlotScan>()) return scanned(*its, in);
  if (const auto* its = op.as<Reduce>()) return reduced(*its, in);
  if (const auto* its = op.as<RopeTable>()) {
    const Tensor table = apply(op, {in[0]});
    return {within(table, full_like(table, its->magnitude), 4)};
  }
  if (const auto* its = op.as<Softmax>(); its != nullptr && !its->logarithm) {
    return {within(apply(op, {in[0]}), softmax_errors(in[0], -1), 1)};
  }
  lacks_rule(fmt::format("this use of {}", op.name()));
}

}  // namespace

std::vector<Bounded> node_bounds(const NodeCall& call) {
  In in;
  for (const Operand& operand : call.operands) {
    TensorData data = operand.tensor.data();
    if (operand.packed) data.layout = packed_layout(data.layout.dtype, data.layout.shape, reference());
    in.emplace_back(std::move(data));
  }
  const Values live = call.has_live_rows ? values_of(in.back()) : Values();
  if (call.has_live_rows) in.pop_back();

  const Signature signature = call.op.infer(layouts_of(in));
  for (const Result& result : signature.results) {
    if (result.kind == Result::Kind::written) in[result.input] = replica(in[result.input], reference());
  }
  if (call.has_live_rows) {
    for (const int input : signature.row_wise) in[input] = slice(in[input], 0, 0, std::lround(live[0]));
  }
  return bounds_of(call.op, in);
}

}  // namespace treadle::conformance
