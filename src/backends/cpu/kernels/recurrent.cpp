// A convolution's taps, an LSTM's gates, and the family's table.

#include "backends/cpu/kernels/elementary.h"
#include "backends/cpu/kernels/loops.h"
#include "backends/cpu/kernels/state_scan.h"
#include "backends/cpu/kernels/tables.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

void add_product(const float* x, const float* factors, float* out, std::int64_t count, bool first) {
  if (first) {
    map(out, count, [](F32 value, F32 factor) { return value * factor; }, x, factors);
  } else {
    map(out, count, [](F32 value, F32 factor, F32 sum) { return multiply_add(value, factor, sum); }, x, factors, out);
  }
}

constexpr int kInput = 0;
constexpr int kForget = 1;
constexpr int kCandidate = 2;
constexpr int kOutput = 3;

void lstm_step(const LstmStep& step) {
  for_each_vector(step.width, [&](std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
    const auto gate = [&](int which) TREADLE_INLINE_LAMBDA {
      const std::int64_t place = which * step.width + at;
      const F32 total = load_some(step.projected + place, some) + load_some(step.bias + place, some) +
                        load_some(step.recurrent + place, some);
      const F32 activated = which == kCandidate ? tanh(total) : sigmoid(total);
      if (step.gates != nullptr) store_some(step.gates + place, activated, some);
      return activated;
    };
    const F32 cell = multiply_add(gate(kForget), load_some(step.cell + at, some), gate(kInput) * gate(kCandidate));
    store_some(step.cell + at, cell, some);
    store_some(step.hidden + at, gate(kOutput) * tanh(cell), some);
  });
}

void lstm_step_back(const LstmStepBack& step) {
  for_each_vector(step.width, [&](std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
    const auto read = [&](const float* row) TREADLE_INLINE_LAMBDA { return load_some(row + at, some); };
    const auto gate = [&](int which) TREADLE_INLINE_LAMBDA { return read(step.gates + which * step.width); };
    const auto give = [&](int which, F32 after_activation) TREADLE_INLINE_LAMBDA {
      const F32 value = gate(which);
      const F32 slope = (1.0F - value) * (which == kCandidate ? 1.0F + value : value);
      store_some(step.gate_gradients + which * step.width + at, after_activation * slope, some);
    };
    const F32 of_hidden = read(step.output_gradient) + read(step.recurrent_gradient);
    const F32 squashed = tanh(read(step.cell_after));
    const F32 of_cell =
        multiply_add(of_hidden * gate(kOutput), (1.0F - squashed) * (1.0F + squashed), read(step.cell_gradient));
    give(kInput, of_cell * gate(kCandidate));
    give(kForget, of_cell * read(step.cell_before));
    give(kCandidate, of_cell * gate(kInput));
    give(kOutput, of_hidden * squashed);
    store_some(step.cell_gradient + at, of_cell * gate(kForget), some);
  });
}

}  // namespace

constinit const RecurrentKernels kRecurrentKernels{add_product,   lstm_step,  lstm_step_back,
                                                   kStripColumns, scan_strip, scan_head_back};

}  // namespace treadle::cpu_backend::TREADLE_ISA
