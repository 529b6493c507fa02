#include "backends/cpu/kernels/state_scan.h"

#include "backends/cpu/kernels/scan_strip.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

using In = ops::ScanInputs;
using ops::ScanForm;

}  // namespace

/// A head's rows lie too far apart for the hardware to see the next coming.
TREADLE_INLINE void Strip::prefetch_step(std::int64_t t) const {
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
Row Strip::advance_as(std::int64_t t, const Row* before, Row* after) const {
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

Row Strip::advance(std::int64_t t, const Row* before, Row* after) const {
  if (t + 1 < head_.time) prefetch_step(t + 1);
  if (head_.form == ScanForm::plain) return advance_as<ScanForm::plain>(t, before, after);
  if (head_.form == ScanForm::reads_first) return advance_as<ScanForm::reads_first>(t, before, after);
  if (head_.form == ScanForm::low_rank) return advance_as<ScanForm::low_rank>(t, before, after);
  return advance_as<ScanForm::selective>(t, before, after);
}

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

}  // namespace treadle::cpu_backend::TREADLE_ISA
