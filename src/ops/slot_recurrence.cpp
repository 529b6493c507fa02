#include "ops/slot_recurrence.h"

#include <cmath>
#include <utility>

#include "core/apply.h"
#include "core/tensor_data.h"
#include "ops/checks.h"
#include "ops/state_scan.h"
#include "treadle/ops/elementwise.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace ops {
namespace {

using In = ScanInputs;
using Row = std::vector<double>;

void require_state(std::string_view op, const Layout& state, int rank) {
  require_dtype(op, "the state", state, DType::f32);
  require_rank(op, "the state", state, rank);
  if (!is_dense(state)) fail<ValueError>("{}: the state {} is not contiguous", op, to_string(state));
}

/// Returns the count of tokens.
std::int64_t require_places(std::string_view op, Layouts inputs) {
  const Layouts places = inputs.last(2);
  require_dtype(op, "the positions' type", places[0], DType::i32);
  require_dtype(op, "the slots' type", places[1], DType::i32);
  require_rank(op, "the positions", places[0], 1);
  require_shape(op, "the slots' shape", places[1], places[0].shape);
  return places[0].shape[0];
}

void require_rows(std::string_view op, std::string_view role, const Layout& input, const Shape& shape,
                  bool takes_any_stride = false) {
  require_dtype(op, role, input, DType::f32);
  require_shape(op, role, input, shape);
  if (!takes_any_stride) require_whole_rows(op, role, input);
}

/// Calls advance(token, rows) for each token, with the `count` rows of its slot to update.
template <class Advance>
void for_each_token(std::string_view op, HostViews inputs, const HostView& state, std::int64_t count,
                    const Advance& advance) {
  const Row positions = inputs.last(2)[0].read_all();
  const Row slots = inputs.last(2)[1].read_all();
  for (std::int64_t token = 0; token < std::ssize(slots); ++token) {
    const auto slot = static_cast<std::int64_t>(slots[token]);
    require_index(op, "slot", slot, state.shape()[0]);
    std::vector<Row> rows(count, Row(state.width()));
    for (std::int64_t i = 0; i < count && positions[token] != 0; ++i) rows[i] = state.read(slot * count + i);
    advance(token, rows);
    for (std::int64_t i = 0; i < count; ++i) state.write(slot * count + i, rows[i]);
  }
}

/// Takes one head's matrix through one token, and returns the output.
Row advance_head(ScanForm form, HostViews inputs, std::int64_t token, std::int64_t head, std::span<Row> matrix) {
  const auto row = [&](int input) {
    const std::int64_t groups = inputs[input].shape()[1];
    return inputs[input].read(token * groups + head % groups);
  };
  const std::int64_t keys = std::ssize(matrix);
  const Row q = row(In::kQ);
  const Row k = row(In::kK);
  const Row v = row(In::kV);
  if (form == ScanForm::selective) {
    const Row step = row(In::kStep);
    for (std::int64_t i = 0; i < keys; ++i) {
      const Row rate = inputs[In::kRate].read(head * keys + i);
      for (std::size_t j = 0; j < v.size(); ++j) matrix[i][j] *= std::exp(rate[j] * step[j]);
    }
  } else {
    const Row decay = row(In::kDecay);
    const Row a = row(In::kA);
    const Row b = row(In::kB);
    for (std::size_t j = 0; j < v.size(); ++j) {
      double recalled = 0;
      for (std::int64_t i = 0; i < keys; ++i) recalled += a[i] * matrix[i][j];
      for (std::int64_t i = 0; i < keys; ++i) matrix[i][j] = decay[i] * matrix[i][j] + b[i] * recalled;
    }
  }
  Row output(v.size());
  for (std::int64_t i = 0; i < keys; ++i) {
    for (std::size_t j = 0; j < v.size(); ++j) {
      matrix[i][j] += k[i] * v[j];
      output[j] += q[i] * matrix[i][j];
    }
  }
  return output;
}

}  // namespace

Signature SlotConv::infer(Layouts inputs) const {
  require_state(kName, inputs[kState], 3);
  const Shape& state = inputs[kState].shape;
  require_rows(kName, "the input", inputs[kInput], {require_places(kName, inputs), state[2]});
  require_rows(kName, "the taps", inputs[kTaps], {state[1] + 1, state[2]});
  return {.results = {Result::fresh(DType::f32, inputs[kInput].shape), Result::written(kState)},
          .row_wise = {kInput, kPositions, kSlots}};
}

void SlotConv::reference(HostViews inputs, HostViews outputs) const {
  for_each_token(kName, inputs, outputs[1], outputs[1].shape()[1], [&](std::int64_t token, std::vector<Row>& history) {
    history.push_back(inputs[kInput].read(token));
    Row sums(outputs[0].width());
    for (std::int64_t tap = 0; tap < std::ssize(history); ++tap) {
      const Row factors = inputs[kTaps].read(tap);
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += factors[i] * history[tap][i];
    }
    outputs[0].write(token, sums);
    history.erase(history.begin());
  });
}

Signature SlotScan::infer(Layouts inputs) const {
  const bool is_selective = form == ScanForm::selective;
  const int own = (is_selective ? In::kRate : In::kB) + 1;
  if ((!is_selective && form != ScanForm::low_rank) || std::ssize(inputs) != own + 2) {
    fail<ValueError>("{}: {} inputs are not those of a low-rank or a selective scan", kName, inputs.size());
  }
  require_state(kName, inputs[In::kState], 4);
  require_rank(kName, "k", inputs[In::kK], 3);
  const Shape& state = inputs[In::kState].shape;
  const std::int64_t tokens = require_places(kName, inputs);
  const Shape by_value{tokens, state[1], state[3]};
  const Shape by_key{tokens, state[1], state[2]};
  const Shape by_group{tokens, inputs[In::kK].shape[1], state[2]};
  if (state.count() == 0 || by_group[1] == 0 || state[1] % by_group[1] != 0) {
    fail<ShapeError>("{}: the state {} is empty, or the groups of k {} do not divide its heads", kName,
                     to_string(state), to_string(by_group));
  }
  require_rows(kName, "q", inputs[In::kQ], by_group);
  require_rows(kName, "k", inputs[In::kK], by_group);
  require_rows(kName, "v", inputs[In::kV], by_value);
  std::vector<int> row_wise{In::kQ, In::kK, In::kV, In::kDecay, own, own + 1};
  if (is_selective) {
    require_rows(kName, "the step", inputs[In::kStep], by_value);
    require_rows(kName, "the rate", inputs[In::kRate], {state[1], state[2], state[3]});
  } else {
    require_rows(kName, "the decay", inputs[In::kDecay], by_key, true);
    require_rows(kName, "a", inputs[In::kA], by_key);
    require_rows(kName, "b", inputs[In::kB], by_group);
    row_wise.insert(row_wise.end(), {In::kA, In::kB});
  }
  return {{Result::fresh(DType::f32, by_value), Result::written(In::kState)}, std::move(row_wise)};
}

void SlotScan::reference(HostViews inputs, HostViews outputs) const {
  const std::int64_t heads = outputs[1].shape()[1];
  const std::int64_t keys = outputs[1].shape()[2];
  for_each_token(kName, inputs, outputs[1], heads * keys, [&](std::int64_t token, std::span<Row> rows) {
    for (std::int64_t head = 0; head < heads; ++head) {
      outputs[0].write(token * heads + head, advance_head(form, inputs, token, head, rows.subspan(head * keys, keys)));
    }
  });
}

}  // namespace ops

using ops::with_whole_rows;

Tensor slot_conv(const Tensor& state, const Tensor& x, const Tensor& taps, const TokenSlots& places) {
  return apply(ops::SlotConv{}, {with_whole_rows(x), with_whole_rows(taps), state, places.positions, places.slots});
}

Tensor slot_selective_scan(const Tensor& state, const Tensor& x, const Tensor& step, const Tensor& rate,
                           const Tensor& b, const Tensor& c, const TokenSlots& places) {
  // All channels are the columns of one head.
  const auto one_head = [](const Tensor& rows) { return unsqueeze(with_whole_rows(rows), 1); };
  const Tensor output = apply(ops::SlotScan{ops::ScanForm::selective},
                              {one_head(c), one_head(b), one_head(x * step), unsqueeze(state, 1), one_head(step),
                               unsqueeze(with_whole_rows(rate), 0), places.positions, places.slots});
  return squeeze(output, 1);
}

Tensor slot_delta_rule(const Tensor& state, const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& decay,
                       const Tensor& beta, const TokenSlots& places) {
  ops::require_rank("slot_delta_rule", "k", k.data().layout, 3);
  ops::require_rank("slot_delta_rule", "v", v.data().layout, 3);
  const Shape by_key{v.size(0), v.size(1), k.size(2)};
  const Tensor keys = with_whole_rows(k);
  // What is taken out along k is read from the decayed state, so `a` carries the decay.
  const Tensor taken = reshape(decay * -beta, {k.size(0), -1, k.size(1), 1});
  const Tensor a = reshape(unsqueeze(keys, 1) * taken, by_key);
  const Tensor given = v * unsqueeze(beta, -1);
  return apply(ops::SlotScan{ops::ScanForm::low_rank},
               {with_whole_rows(q), keys, given, state, broadcast_to(unsqueeze(decay, -1), by_key), a, keys,
                places.positions, places.slots});
}

}  // namespace treadle
