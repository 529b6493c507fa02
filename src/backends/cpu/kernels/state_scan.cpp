// Lanes are columns of the state, so a step sums nothing across a vector. A last strip is padded with zeros.

#include "backends/cpu/kernels/state_scan.h"

#include "backends/cpu/kernels/functions.h"
#include "backends/cpu/kernels/lanes.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

using In = ops::ScanInputs;
using ops::ScanForm;

/// One row of a strip.
struct Row {
  F32 parts[kStripVectors];
};

template <class Visit>
TREADLE_INLINE void for_each_part(Visit visit) {
  TREADLE_UNROLL
  for (int part = 0; part < kStripVectors; ++part) visit(part);
}

Row* rows_at(float* room) { return reinterpret_cast<Row*>(room); }

constexpr std::int64_t kRowsAhead = 16;

TREADLE_INLINE void prefetch(const float* first, std::int64_t count) {
  constexpr std::int64_t kLineFloats = 16;
  for (std::int64_t at = 0; at < count; at += kLineFloats) __builtin_prefetch(first + at);
}

TREADLE_INLINE F32 selective_decay(F32 rate, F32 step) { return exp_in_range(at_most(at_least(rate * step, -88), 89)); }

/// Some columns of one head.
class Strip {
 public:
  Strip(const ScanHead& head, std::int64_t first_column, float* rates)
      : head_(head),
        first_(first_column),
        columns_(least(kStripColumns, head.values - first_column)),
        rates_(rows_at(rates)) {
    if (head.form == ScanForm::selective) read_matrix(head.inputs[In::kRate], rates_);
  }

  Row read(HeadRows<const float> rows, std::int64_t index) const {
    const float* source = rows.first + index * rows.stride + first_;
    float padded[kStripColumns];
    if (columns_ < kStripColumns) {
      __builtin_memset(padded, 0, sizeof padded);
      source = static_cast<const float*>(__builtin_memcpy(padded, source, columns_ * sizeof(float)));
    }
    Row row;
    for_each_part([&](int part) TREADLE_INLINE_LAMBDA { row.parts[part] = load<F32>(source + part * kLanes); });
    return row;
  }

  void write(HeadRows<float> rows, std::int64_t index, const Row& row) const {
    float* destination = rows.first + index * rows.stride + first_;
    if (columns_ == kStripColumns) {
      for_each_part([&](int part) TREADLE_INLINE_LAMBDA { store(destination + part * kLanes, row.parts[part]); });
    } else {
      __builtin_memcpy(destination, &row, columns_ * sizeof(float));
    }
  }

  void read_matrix(HeadRows<const float> rows, Row* matrix) const {
    for (std::int64_t key = 0; key < head_.keys; ++key) {
      if (key + kRowsAhead < head_.keys) prefetch_columns(rows, key + kRowsAhead);
      matrix[key] = copy_of(read(rows, key));
    }
  }

  void write_matrix(HeadRows<float> rows, const Row* matrix) const {
    for (std::int64_t key = 0; key < head_.keys; ++key) {
      if (key + kRowsAhead < head_.keys) prefetch_columns(rows, key + kRowsAhead);
      write(rows, key, matrix[key]);
    }
  }

  template <class Float>
  TREADLE_INLINE void prefetch_columns(HeadRows<Float> rows, std::int64_t index) const {
    prefetch(rows.first + index * rows.stride + first_, columns_);
  }

  /// Takes step `t`, and returns its output. The two states may be one.
  Row advance(std::int64_t t, const Row* before, Row* after) const {
    if (t + 1 < head_.time) prefetch_step(t + 1);
    if (head_.form == ScanForm::plain) return advance_as<ScanForm::plain>(t, before, after);
    if (head_.form == ScanForm::reads_first) return advance_as<ScanForm::reads_first>(t, before, after);
    if (head_.form == ScanForm::low_rank) return advance_as<ScanForm::low_rank>(t, before, after);
    return advance_as<ScanForm::selective>(t, before, after);
  }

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
  const float* by_key(int input, std::int64_t t) const {
    return head_.inputs[input].first + t * head_.inputs[input].stride;
  }

  /// A head's rows lie too far apart for the hardware to see the next coming.
  TREADLE_INLINE void prefetch_step(std::int64_t t) const {
    prefetch_columns(head_.inputs[In::kV], t);
    prefetch(by_key(In::kQ, t), head_.keys);
    prefetch(by_key(In::kK, t), head_.keys);
    if (head_.form == ScanForm::selective) {
      prefetch_columns(head_.inputs[In::kStep], t);
    } else if (head_.keys > 0) {
      prefetch(by_key(In::kDecay, t), head_.decay_stride == 1 ? head_.keys : 1);
    }
    if (head_.form == ScanForm::low_rank) {
      prefetch(by_key(In::kA, t), head_.keys);
      prefetch(by_key(In::kB, t), head_.keys);
    }
  }

  template <ScanForm kForm>
  Row advance_as(std::int64_t t, const Row* before, Row* after) const {
    constexpr bool kSelective = kForm == ScanForm::selective;
    constexpr bool kLowRank = kForm == ScanForm::low_rank;
    const float* q = by_key(In::kQ, t);
    const float* k = by_key(In::kK, t);
    const float* b = kLowRank ? by_key(In::kB, t) : nullptr;
    const float* decay = by_key(In::kDecay, t);
    const std::int64_t decay_stride = head_.decay_stride;
    const Row v = read(head_.inputs[In::kV], t);
    const Row step = kSelective ? read(head_.inputs[In::kStep], t) : Row{};
    const Row recalled = kLowRank ? sum_rows(before, by_key(In::kA, t)) : Row{};
    Row output{};
    for (std::int64_t key = 0, keys = head_.keys; key < keys; ++key) {
      const F32 read_by = splat(q[key]);
      const F32 written_by = splat(k[key]);
      const F32 rewritten_by = kLowRank ? splat(b[key]) : F32{};
      const F32 factor = kSelective ? F32{} : splat(decay[key * decay_stride]);
      for_each_part([&](int part) TREADLE_INLINE_LAMBDA {
        const F32 old = before[key].parts[part];
        F32 updated = old * (kSelective ? selective_decay(rates_[key].parts[part], step.parts[part]) : factor);
        if constexpr (kLowRank) updated = multiply_add(rewritten_by, recalled.parts[part], updated);
        updated = multiply_add(written_by, v.parts[part], updated);
        after[key].parts[part] = updated;
        output.parts[part] = multiply_add(read_by, kForm == ScanForm::reads_first ? old : updated, output.parts[part]);
      });
    }
    return copy_of(output);
  }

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

  /// Sums that were themselves the returned value would be kept in the caller's memory, and not in registers.
  TREADLE_INLINE static Row copy_of(const Row& row) {
    Row copy;
    for_each_part([&](int part) TREADLE_INLINE_LAMBDA { copy.parts[part] = row.parts[part]; });
    return copy;
  }

  /// matrix^T weights
  Row sum_rows(const Row* matrix, const float* weights) const {
    Row sums{};
    for (std::int64_t key = 0; key < head_.keys; ++key) {
      for_each_part([&](int part) TREADLE_INLINE_LAMBDA {
        sums.parts[part] = multiply_add(splat(weights[key]), matrix[key].parts[part], sums.parts[part]);
      });
    }
    return copy_of(sums);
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

  const ScanHead& head_;
  std::int64_t first_;
  std::int64_t columns_;
  Row* rates_;
};

void scan_strip_back(const ScanHead& head, const ScanBackCall& call, std::int64_t first_column) {
  const Strip strip(head, first_column, call.rates);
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

void scan_strip(const ScanHead& head, const ScanCall& call) {
  const Strip strip(head, call.first_column, call.rates);
  Row* state = rows_at(call.strip);
  strip.read_matrix(head.inputs[In::kState], state);
  for (std::int64_t t = 0; t < head.time; ++t) {
    strip.prefetch_columns(call.output, t);
    strip.write(call.output, t, strip.advance(t, state, state));
  }
  strip.write_matrix(call.state, state);
}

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
