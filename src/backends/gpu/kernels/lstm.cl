// All of a step but its matrix product, with an item for each unit of each sequence.

#include "backends/gpu/calls/recurrent.h"
#include "backends/gpu/kernels/activations.cl"

/// In the order of a row of gates.
enum Gate { kEntry, kForget, kCandidate, kExit, kGateCount };

/// Updates `cell` in place. `kept_gates` and `kept_cell` are given or absent together.
KERNEL void lstm_step(INPUT(projected), INPUT(bias), INPUT(recurrent), OUTPUT(cell), OUTPUT(hidden), OUTPUT(kept_gates),
                      OUTPUT(kept_cell), CALL(LstmCall)) {
  const i64 sequence = quotient(GLOBAL_ITEM, call.width);
  if (sequence >= call.batch) return;
  const i64 unit = GLOBAL_ITEM - sequence * call.width;

  float gates[kGateCount];
  UNROLL_FOR_REGISTERS
  for (int gate = 0; gate < kGateCount; ++gate) {
    const i64 at = (sequence * kGateCount + gate) * call.width + unit;
    const float total =
        ELEMENT(float, projected, at) + ELEMENT(float, bias, gate * call.width + unit) + ELEMENT(float, recurrent, at);
    gates[gate] = gate == kCandidate ? tanh(total) : logistic(total);
    if (IS_GIVEN(kept_gates)) ELEMENT(float, kept_gates, at) = gates[gate];
  }
  const float after = fma(gates[kForget], ELEMENT(float, cell, GLOBAL_ITEM), gates[kEntry] * gates[kCandidate]);
  ELEMENT(float, cell, GLOBAL_ITEM) = after;
  ELEMENT(float, hidden, GLOBAL_ITEM) = gates[kExit] * tanh(after);
  if (IS_GIVEN(kept_cell)) ELEMENT(float, kept_cell, GLOBAL_ITEM) = after;
}

/// `cells` are those before the step and then those after it. Updates `d_cell` in place.
KERNEL void lstm_step_backward(INPUT(kept_gates), INPUT(cells), INPUT(d_output), INPUT(d_hidden), OUTPUT(d_cell),
                               OUTPUT(d_projected), CALL(LstmCall)) {
  const i64 sequence = quotient(GLOBAL_ITEM, call.width);
  if (sequence >= call.batch) return;
  const i64 first = GLOBAL_ITEM + sequence * (kGateCount - 1) * call.width;
  float gates[kGateCount];
  UNROLL_FOR_REGISTERS
  for (int gate = 0; gate < kGateCount; ++gate) gates[gate] = ELEMENT(float, kept_gates, first + gate * call.width);

  const float before = ELEMENT(float, cells, GLOBAL_ITEM);
  const float squashed = tanh(ELEMENT(float, cells, call.batch * call.width + GLOBAL_ITEM));
  const float arrived = ELEMENT(float, d_hidden, GLOBAL_ITEM) + ELEMENT(float, d_output, GLOBAL_ITEM);
  const float through_cell =
      fma(arrived * gates[kExit], fma(-squashed, squashed, 1.0F), ELEMENT(float, d_cell, GLOBAL_ITEM));
  ELEMENT(float, d_cell, GLOBAL_ITEM) = through_cell * gates[kForget];

  const float d_gates[kGateCount] = {through_cell * gates[kCandidate], through_cell * before,
                                     through_cell * gates[kEntry], arrived * squashed};
  UNROLL_FOR_REGISTERS
  for (int gate = 0; gate < kGateCount; ++gate) {
    const float slope = fma(-gates[gate], gates[gate], gate == kCandidate ? 1.0F : gates[gate]);
    ELEMENT(float, d_projected, first + gate * call.width) = d_gates[gate] * slope;
  }
}
