// The states are worked out again from checkpoints, a segment at a time, and then passed in reverse.

#include "backends/cpu/kernels/lanes.h"
#include "backends/cpu/kernels/scan_strip.h"
#include "backends/cpu/kernels/state_scan.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

using In = ops::ScanInputs;
using ops::ScanForm;

class BackwardStrip : public Strip {
 public:
  using Strip::Strip;

  /// Turns the gradient of the state after step `t` into that of the state before, and gives the step's inputs theirs.
  void retreat(std::int64_t t, const Row* before, const Row* after, const ScanBackCall& call) const {
    Row* gradient = rows_at(call.strip_gradient);
    const auto gradient_of = [&](int input) { return call.gradients[input].first + t * call.gradients[input].stride; };
    if (t > 0) prefetch_columns(call.output_gradient, t - 1);
    const bool reads_first = head_.form == ScanForm::reads_first;
    const Row output_gradient = read(call.output_gradient, t);
    add_row_dots(reads_first ? before : after, &output_gradient, 0, gradient_of(In::kQ));
    if (!reads_first) add_outer(gradient, by_key(In::kQ, t), output_gradient);

    const Row v = read(head_.inputs[In::kV], t);
    add_row_dots(gradient, &v, 0, gradient_of(In::kK));
    write(call.gradients[In::kV], t, sum_rows(gradient, by_key(In::kK, t)));
    if (head_.form == ScanForm::selective) {
      write(call.gradients[In::kStep], t, retreat_selective_decay(t, before, gradient, rows_at(call.rate_gradient)));
      return;
    }

    add_row_dots(gradient, before, 1, gradient_of(In::kDecay));
    Row recalled_gradient{};
    if (head_.form == ScanForm::low_rank) {
      const Row recalled = sum_rows(before, by_key(In::kA, t));
      recalled_gradient = sum_rows(gradient, by_key(In::kB, t));
      add_row_dots(gradient, &recalled, 0, gradient_of(In::kB));
      add_row_dots(before, &recalled_gradient, 0, gradient_of(In::kA));
    }
    const float* decay = by_key(In::kDecay, t);
    for (std::int64_t key = 0; key < head_.keys; ++key) {
      const F32 factor = splat(decay[key * head_.decay_stride]);
      for_each_part([&](int part) TREADLE_INLINE_LAMBDA { gradient[key].parts[part] *= factor; });
    }
    if (head_.form == ScanForm::low_rank) add_outer(gradient, by_key(In::kA, t), recalled_gradient);
    if (reads_first) add_outer(gradient, by_key(In::kQ, t), output_gradient);
  }

 private:
  /// Returns the gradient of the step.
  Row retreat_selective_decay(std::int64_t t, const Row* before, Row* gradient, Row* rate_gradient) const {
    const Row step = read(head_.inputs[In::kStep], t);
    Row step_gradient{};
    for (std::int64_t key = 0; key < head_.keys; ++key) {
      for_each_part([&](int part) TREADLE_INLINE_LAMBDA {
        const F32 rate = rates_[key].parts[part];
        gradient[key].parts[part] *= selective_decay(rate, step.parts[part]);
        const F32 of_exponent = gradient[key].parts[part] * before[key].parts[part];
        step_gradient.parts[part] = multiply_add(of_exponent, rate, step_gradient.parts[part]);
        rate_gradient[key].parts[part] = multiply_add(of_exponent, step.parts[part], rate_gradient[key].parts[part]);
      });
    }
    return copy_of(step_gradient);
  }

  void add_outer(Row* matrix, const float* column, const Row& given) const {
    const Row row = copy_of(given);
    for (std::int64_t key = 0; key < head_.keys; ++key) {
      const F32 factor = splat(column[key]);
      for_each_part([&](int part) TREADLE_INLINE_LAMBDA {
        matrix[key].parts[part] = multiply_add(factor, row.parts[part], matrix[key].parts[part]);
      });
    }
  }

  /// Adds matrix[key] . others[key * stride] to sums[key].
  void add_row_dots(const Row* matrix, const Row* others, std::int64_t stride, float* sums) const {
    for (std::int64_t first = 0; first < head_.keys; first += kLanes) {
      const std::int64_t count = least(kLanes, head_.keys - first);
      F32 dots[kLanes];
      for (std::int64_t lane = 0; lane < kLanes; ++lane) {
        const std::int64_t key = first + least(lane, count - 1);
        F32 dot{};
        for_each_part([&](int part) TREADLE_INLINE_LAMBDA {
          dot = multiply_add(matrix[key].parts[part], others[key * stride].parts[part], dot);
        });
        dots[lane] = dot;
      }
      store_some(sums + first, load_some(sums + first, count) + reduce_each(dots, kAdd), count);
    }
  }
};

void scan_strip_back(const ScanHead& head, const ScanBackCall& call, std::int64_t first_column) {
  const BackwardStrip strip(head, first_column, call.rates);
  const auto checkpoint = [&](std::int64_t t) { return rows_at(call.checkpoints) + t / call.segment * head.keys; };
  const auto after = [&](std::int64_t t) { return rows_at(call.states) + t % call.segment * head.keys; };
  const auto before = [&](std::int64_t t) { return t % call.segment == 0 ? checkpoint(t) : after(t - 1); };
  const std::int64_t last_start = head.time == 0 ? 0 : (head.time - 1) / call.segment * call.segment;
  strip.read_matrix(head.inputs[In::kState], checkpoint(0));
  for (std::int64_t t = 0; t < last_start; ++t) {
    Row* next = checkpoint(t + call.segment);
    strip.advance(t, t % call.segment == 0 ? checkpoint(t) : next, next);
  }

  strip.read_matrix(call.state_gradient, rows_at(call.strip_gradient));
  for (std::int64_t key = 0; key < head.keys; ++key) rows_at(call.rate_gradient)[key] = Row{};
  for (std::int64_t start = last_start; start >= 0; start -= call.segment) {
    const std::int64_t end = least(head.time, start + call.segment);
    for (std::int64_t t = start; t < end; ++t) strip.advance(t, before(t), after(t));
    for (std::int64_t t = end - 1; t >= start; --t) strip.retreat(t, before(t), after(t), call);
  }
  strip.write_matrix(call.gradients[In::kState], rows_at(call.strip_gradient));
  if (head.form == ScanForm::selective) strip.write_matrix(call.gradients[In::kRate], rows_at(call.rate_gradient));
}

}  // namespace

void scan_head_back(const ScanHead& head, const ScanBackCall& call) {
  const auto clear = [&](int input) {
    const HeadRows<float> rows = call.gradients[input];
    for (std::int64_t t = 0; t < head.time && head.keys > 0; ++t) {
      __builtin_memset(rows.first + t * rows.stride, 0, head.keys * sizeof(float));
    }
  };
  clear(In::kQ);
  clear(In::kK);
  if (head.form != ScanForm::selective) clear(In::kDecay);
  if (head.form == ScanForm::low_rank) {
    clear(In::kA);
    clear(In::kB);
  }
  for (std::int64_t first = 0; first < head.values; first += kStripColumns) scan_strip_back(head, call, first);
}

}  // namespace treadle::cpu_backend::TREADLE_ISA
