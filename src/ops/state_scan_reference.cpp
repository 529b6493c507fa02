#include <cmath>
#include <numeric>

#include "ops/state_scan.h"

namespace treadle::ops {
namespace {

using In = ScanInputs;
using Row = std::vector<double>;
using Matrix = std::vector<Row>;

double dot(const Row& a, const Row& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

Row times(const Matrix& matrix, const Row& x) {
  Row product;
  for (const Row& row : matrix) product.push_back(dot(row, x));
  return product;
}

void add_outer(Matrix& matrix, const Row& column, const Row& row) {
  for (std::size_t i = 0; i < column.size(); ++i) {
    for (std::size_t j = 0; j < row.size(); ++j) matrix[i][j] += column[i] * row[j];
  }
}

/// One head of one sequence.
class Head {
 public:
  /// `index` counts the heads of all sequences.
  Head(ScanForm form, HostViews inputs, std::int64_t index)
      : form_(form), inputs_(inputs), shape_(inputs[In::kState].shape()), index_(index) {
    if (form == ScanForm::selective) rate_ = matrix(inputs[In::kRate]);
  }

  static std::int64_t count(HostViews inputs) { return inputs[In::kState].shape()[0] * inputs[In::kState].shape()[1]; }
  std::int64_t time() const { return inputs_[In::kV].shape()[1]; }

  Row row(const HostView& view, std::int64_t t) const { return view.read(row_index(view, t)); }
  void write(const HostView& view, std::int64_t t, const Row& values) const { view.write(row_index(view, t), values); }

  Matrix matrix(const HostView& view) const {
    Matrix rows;
    for (std::int64_t i = 0; i < keys(); ++i) rows.push_back(view.read(index_ * keys() + i));
    return rows;
  }

  void write(const HostView& view, const Matrix& rows) const {
    for (std::int64_t i = 0; i < keys(); ++i) view.write(index_ * keys() + i, rows[i]);
  }

  Matrix zeros() const {
    Matrix rows(keys(), Row(values()));
    return rows;
  }

  /// matrix^T x
  Row transposed_times(const Matrix& matrix, const Row& x) const {
    Row product(values());
    for (std::int64_t i = 0; i < keys(); ++i) {
      for (std::int64_t j = 0; j < values(); ++j) product[j] += matrix[i][j] * x[i];
    }
    return product;
  }

  /// Each element times its decay at step `t`.
  Matrix decayed(Matrix matrix, std::int64_t t) const {
    const Row given = row(inputs_[In::kDecay], t);
    for (std::int64_t i = 0; i < keys(); ++i) {
      for (std::int64_t j = 0; j < values(); ++j) {
        matrix[i][j] *= form_ == ScanForm::selective ? std::exp(rate_[i][j] * given[j]) : given[i];
      }
    }
    return matrix;
  }

  Matrix advanced(const Matrix& before, std::int64_t t) const {
    Matrix after = decayed(before, t);
    add_outer(after, row(inputs_[In::kK], t), row(inputs_[In::kV], t));
    if (form_ == ScanForm::low_rank) {
      add_outer(after, row(inputs_[In::kB], t), transposed_times(before, row(inputs_[In::kA], t)));
    }
    return after;
  }

  /// Given the gradient of the state after step `t`, returns that of the decay or of the step, and adds to `d_rate`.
  Row decay_gradient(const Matrix& d_after, const Matrix& before, std::int64_t t, Matrix& d_rate) const {
    Row gradient(form_ == ScanForm::selective ? values() : keys());
    if (form_ != ScanForm::selective) {
      for (std::int64_t i = 0; i < keys(); ++i) gradient[i] = dot(d_after[i], before[i]);
      return gradient;
    }
    const Row step = row(inputs_[In::kStep], t);
    const Matrix kept = decayed(before, t);
    for (std::int64_t i = 0; i < keys(); ++i) {
      for (std::int64_t j = 0; j < values(); ++j) {
        gradient[j] += d_after[i][j] * kept[i][j] * rate_[i][j];
        d_rate[i][j] += d_after[i][j] * kept[i][j] * step[j];
      }
    }
    return gradient;
  }

 private:
  std::int64_t keys() const { return shape_[2]; }
  std::int64_t values() const { return shape_[3]; }

  std::int64_t row_index(const HostView& view, std::int64_t t) const {
    const std::int64_t heads = shape_[1];
    const std::int64_t groups = view.shape()[2];
    return (index_ / heads * time() + t) * groups + index_ % heads / (heads / groups);
  }

  ScanForm form_;
  HostViews inputs_;
  Shape shape_;
  std::int64_t index_;
  Matrix rate_;
};

}  // namespace

void StateScan::reference(HostViews inputs, HostViews outputs) const {
  for (std::int64_t index = 0; index < Head::count(inputs); ++index) {
    const Head head(form, inputs, index);
    Matrix state = head.matrix(inputs[In::kState]);
    for (std::int64_t t = 0; t < head.time(); ++t) {
      Matrix after = head.advanced(state, t);
      const Matrix& read = form == ScanForm::reads_first ? state : after;
      head.write(outputs[0], t, head.transposed_times(read, head.row(inputs[In::kQ], t)));
      state = std::move(after);
    }
    head.write(outputs[1], state);
  }
}

void StateScanBackward::reference(HostViews inputs, HostViews outputs) const {
  const HostViews arrived = inputs.last(2);
  for (std::int64_t index = 0; index < Head::count(inputs); ++index) {
    const Head head(form, inputs, index);
    std::vector<Matrix> states{head.matrix(inputs[In::kState])};
    for (std::int64_t t = 0; t < head.time(); ++t) states.push_back(head.advanced(states.back(), t));

    Matrix d_state = head.matrix(arrived[1]);
    Matrix d_rate = head.zeros();
    for (std::int64_t t = head.time() - 1; t >= 0; --t) {
      const auto row = [&](int input) { return head.row(inputs[input], t); };
      const auto give = [&](int input, const Row& gradient) { head.write(outputs[input], t, gradient); };
      const Row d_output = head.row(arrived[0], t);
      const bool reads_first = form == ScanForm::reads_first;
      give(In::kQ, times(states[reads_first ? t : t + 1], d_output));
      if (!reads_first) add_outer(d_state, row(In::kQ), d_output);

      give(In::kK, times(d_state, row(In::kV)));
      give(In::kV, head.transposed_times(d_state, row(In::kK)));
      give(In::kDecay, head.decay_gradient(d_state, states[t], t, d_rate));
      Matrix d_before = head.decayed(d_state, t);
      if (form == ScanForm::low_rank) {
        const Row d_recalled = head.transposed_times(d_state, row(In::kB));
        give(In::kA, times(states[t], d_recalled));
        give(In::kB, times(d_state, head.transposed_times(states[t], row(In::kA))));
        add_outer(d_before, row(In::kA), d_recalled);
      }
      if (reads_first) add_outer(d_before, row(In::kQ), d_output);
      d_state = std::move(d_before);
    }
    head.write(outputs[In::kState], d_state);
    if (form == ScanForm::selective) head.write(outputs[In::kRate], d_rate);
  }
}

}  // namespace treadle::ops
