#pragma once

// Lanes are columns of the state, so a step sums nothing across a vector. A last strip is padded with zeros.

#include "backends/cpu/kernels/functions.h"
#include "backends/cpu/kernels/lanes.h"
#include "backends/cpu/kernels/state_scan.h"

namespace treadle::cpu_backend::TREADLE_ISA {

/// One row of a strip.
struct Row {
  F32 parts[kStripVectors];
};

template <class Visit>
TREADLE_INLINE void for_each_part(Visit visit) {
  TREADLE_UNROLL
  for (int part = 0; part < kStripVectors; ++part) visit(part);
}

inline Row* rows_at(float* room) { return reinterpret_cast<Row*>(room); }

inline constexpr std::int64_t kRowsAhead = 16;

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
    if (head.form == ops::ScanForm::selective) read_matrix(head.inputs[ops::ScanInputs::kRate], rates_);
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
  Row advance(std::int64_t t, const Row* before, Row* after) const;

 protected:
  const float* by_key(int input, std::int64_t t) const {
    return head_.inputs[input].first + t * head_.inputs[input].stride;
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

  const ScanHead& head_;
  std::int64_t first_;
  std::int64_t columns_;
  Row* rates_;

 private:
  TREADLE_INLINE void prefetch_step(std::int64_t t) const;

  template <ops::ScanForm kForm>
  Row advance_as(std::int64_t t, const Row* before, Row* after) const;
};

}  // namespace treadle::cpu_backend::TREADLE_ISA
