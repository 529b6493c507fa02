#pragma once

// The inner loops of recurrences over time.

#include <cstdint>

#include "backends/cpu/isa.h"
#include "ops/state_scan_form.h"

namespace treadle::cpu_backend {

/// One step of one sequence. What concerns the gates is [4][width], and all else [width].
struct LstmStep {
  std::int64_t width;
  /// The three terms of the gates.
  const float* projected;
  const float* bias;
  const float* recurrent;
  /// Updated in place.
  float* cell;
  float* hidden;
  /// Where to keep the activated gates, or null.
  float* gates;
};

struct LstmStepBack {
  std::int64_t width;
  const float* gates;
  const float* cell_before;
  const float* cell_after;
  /// The two terms of the hidden state's gradient.
  const float* output_gradient;
  const float* recurrent_gradient;
  /// Updated in place.
  float* cell_gradient;
  /// Before the activations.
  float* gate_gradients;
};

/// One head's part of an operand: a row for each step, or for each key.
template <class Float>
struct HeadRows {
  Float* first;
  std::int64_t stride;
};

/// One head of one sequence of ops::StateScan.
struct ScanHead {
  ops::ScanForm form;
  std::int64_t time;
  std::int64_t keys;
  std::int64_t values;
  HeadRows<const float> inputs[ops::ScanInputs::kMost];
  /// From one key's decay to the next.
  std::int64_t decay_stride;
};

/// The columns of a head's matrix do not affect each other, so it is worked on in strips of keys * strip_columns
/// floats, which stay in the first-level cache from step to step.
struct ScanCall {
  std::int64_t first_column;
  HeadRows<float> output;
  HeadRows<float> state;
  /// Room for a strip each.
  float* strip;
  float* rates;
};

struct ScanBackCall {
  HeadRows<const float> output_gradient;
  HeadRows<const float> state_gradient;
  HeadRows<float> gradients[ops::ScanInputs::kMost];
  /// The steps from one checkpoint to the next.
  std::int64_t segment;
  /// Room for a strip for each segment, and for each step of one.
  float* checkpoints;
  float* states;
  /// Room for a strip each.
  float* strip_gradient;
  float* rates;
  float* rate_gradient;
};

struct RecurrentKernels {
  /// out = x * factors, plus `out` itself unless this is the `first` term.
  void (*add_product)(const float* x, const float* factors, float* out, std::int64_t count, bool first);
  void (*lstm_step)(const LstmStep& step);
  void (*lstm_step_back)(const LstmStepBack& step);
  std::int64_t strip_columns;
  /// One strip, through all steps.
  void (*scan)(const ScanHead& head, const ScanCall& call);
  /// All strips of a head in turn, since each adds to the gradients along the keys.
  void (*scan_back)(const ScanHead& head, const ScanBackCall& call);
};

}  // namespace treadle::cpu_backend
