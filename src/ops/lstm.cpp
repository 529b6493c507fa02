#include "ops/lstm.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/sizes.h"
#include "core/apply.h"
#include "core/recorder.h"
#include "ops/recurrent_operands.h"
#include "treadle/ops/elementwise.h"
#include "treadle/ops/product.h"
#include "treadle/ops/recurrent.h"
#include "treadle/ops/reduce.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace ops {
namespace {

using Row = std::vector<double>;

void require_plain(std::string_view op, std::string_view role, const Layout& operand, const Shape& shape) {
  require_dtype(op, role, operand, DType::f32);
  require_shape(op, role, operand, shape);
  if (!is_dense(operand)) fail<ValueError>("{}: {} is {}, not contiguous", op, role, to_string(operand));
}

/// The shapes that follow from that of the gates.
struct LstmShapes {
  LstmShapes(std::string_view op, const Layout& all_gates) {
    require_rank(op, "the gates", all_gates, 3);
    const Shape& given = all_gates.shape;
    const std::optional<std::int64_t> states = checked_add(given[0], 1);
    if (!states) fail<ShapeError>("{}: the gates {} have too many steps", op, to_string(given));
    width = given[2] / 4;
    gates = {given[0], given[1], 4 * width};
    output = {given[0], given[1], width};
    cells = {*states, given[1], width};
    state = {given[1], width};
    require_plain(op, "the gates", all_gates, gates);
  }

  std::int64_t width;
  Shape gates;
  Shape output;
  Shape cells;
  Shape state;
};

Row times(const Row& matrix, std::int64_t rows, const Row& x) {
  Row product(rows);
  for (std::int64_t row = 0; row < rows; ++row) {
    product[row] = std::inner_product(x.begin(), x.end(), matrix.begin() + row * std::ssize(x), 0.0);
  }
  return product;
}

}  // namespace

Signature Lstm::infer(Layouts inputs) const {
  const LstmShapes shapes(kName, inputs[kProjected]);
  require_float(kName, "weight_hh", inputs[kWeight]);
  require_shape(kName, "weight_hh", inputs[kWeight], {4 * shapes.width, shapes.width});
  require_plain(kName, "the bias", inputs[kBias], {4 * shapes.width});
  require_plain(kName, "the hidden state", inputs[kHidden], shapes.state);
  require_plain(kName, "the cell", inputs[kCell], shapes.state);
  const Result state = Result::fresh(DType::f32, shapes.state);
  Signature signature{.results = {Result::fresh(DType::f32, shapes.output), state, state}, .packable = {kWeight}};
  if (keeps_steps) {
    signature.results.push_back(Result::fresh(DType::f32, shapes.gates));
    signature.results.push_back(Result::fresh(DType::f32, shapes.cells));
  }
  return signature;
}

void Lstm::reference(HostViews inputs, HostViews outputs) const {
  const std::int64_t batch = inputs[kHidden].rows();
  const std::int64_t width = inputs[kHidden].width();
  const Row weight = inputs[kWeight].read_all();
  const Row bias = inputs[kBias].read(0);
  for (std::int64_t sequence = 0; sequence < batch; ++sequence) {
    Row hidden = inputs[kHidden].read(sequence);
    Row cell = inputs[kCell].read(sequence);
    if (keeps_steps) outputs[kCells].write(sequence, cell);
    for (std::int64_t row = sequence; row < inputs[kProjected].rows(); row += batch) {
      const Row projected = inputs[kProjected].read(row);
      Row gates = times(weight, 4 * width, hidden);
      for (std::int64_t i = 0; i < 4 * width; ++i) {
        const double total = projected[i] + bias[i] + gates[i];
        gates[i] = i / width == 2 ? std::tanh(total) : 1 / (1 + std::exp(-total));
      }
      for (std::int64_t i = 0; i < width; ++i) {
        cell[i] = gates[width + i] * cell[i] + gates[i] * gates[2 * width + i];
        hidden[i] = gates[3 * width + i] * std::tanh(cell[i]);
      }
      outputs[kOutput].write(row, hidden);
      if (!keeps_steps) continue;
      outputs[kGates].write(row, gates);
      outputs[kCells].write(row + batch, cell);
    }
    outputs[kLastHidden].write(sequence, hidden);
    outputs[kLastCell].write(sequence, cell);
  }
}

Gradients Lstm::gradient(const GradientCall& call) const {
  if (!keeps_steps) fail<UnsupportedError>("lstm: this call kept no steps, so it has no gradient");
  const LstmShapes shapes(kName, call.layout(kProjected));
  const Tensor& weight = call.input(kWeight);
  const auto arrived = [&](int result, const Shape& shape) {
    return call.gradient(result) ? contiguous(call.gradient(result)) : zeros(shape, DType::f32, weight.device());
  };
  const std::vector<Tensor> back =
      apply_all(LstmBackward{}, {call.output(kGates), transpose(weight.is_packed() ? contiguous(weight) : weight),
                                 call.output(kCells), arrived(kOutput, shapes.output),
                                 arrived(kLastHidden, shapes.state), arrived(kLastCell, shapes.state)});
  Gradients gradients{back[LstmBackward::kProjectedGradient], Tensor(), Tensor(), back[LstmBackward::kHiddenGradient],
                      back[LstmBackward::kCellGradient]};

  const std::int64_t time = shapes.output[0];
  const std::int64_t rows = row_count(call.layout(kProjected));
  const Tensor by_row = reshape(gradients[kProjected], {rows, 4 * shapes.width});
  if (call.wants(kWeight)) {
    const Tensor before = slice(concat({unsqueeze(call.input(kHidden), 0), call.output(kOutput)}, 0), 0, 0, time);
    gradients[kWeight] = matmul(transpose(by_row), reshape(before, {rows, shapes.width}));
  }
  if (call.wants(kBias)) gradients[kBias] = sum(by_row, 0);
  return gradients;
}

Signature LstmBackward::infer(Layouts inputs) const {
  const LstmShapes shapes(kName, inputs[kGates]);
  require_float(kName, "the transposed weight", inputs[kWeight]);
  require_shape(kName, "the transposed weight", inputs[kWeight], {shapes.width, 4 * shapes.width});
  require_plain(kName, "the cells", inputs[kCells], shapes.cells);
  require_plain(kName, "the output's gradient", inputs[kOutputGradient], shapes.output);
  require_plain(kName, "the hidden state's gradient", inputs[kLastHiddenGradient], shapes.state);
  require_plain(kName, "the cell's gradient", inputs[kLastCellGradient], shapes.state);
  const Result state = Result::fresh(DType::f32, shapes.state);
  return {{Result::fresh(DType::f32, shapes.gates), state, state}};
}

void LstmBackward::reference(HostViews inputs, HostViews outputs) const {
  const std::int64_t batch = outputs[kHiddenGradient].rows();
  const std::int64_t width = outputs[kHiddenGradient].width();
  const Row weight = inputs[kWeight].read_all();
  for (std::int64_t sequence = 0; sequence < batch; ++sequence) {
    Row d_hidden = inputs[kLastHiddenGradient].read(sequence);
    Row d_cell = inputs[kLastCellGradient].read(sequence);
    for (std::int64_t row = inputs[kGates].rows() - batch + sequence; row >= 0; row -= batch) {
      const Row gates = inputs[kGates].read(row);
      const Row before = inputs[kCells].read(row);
      const Row after = inputs[kCells].read(row + batch);
      const Row d_output = inputs[kOutputGradient].read(row);
      Row d_gates(4 * width);
      for (std::int64_t i = 0; i < width; ++i) {
        const double arrived = d_hidden[i] + d_output[i];
        const double through_cell = d_cell[i] + arrived * gates[3 * width + i] / std::pow(std::cosh(after[i]), 2);
        d_gates[i] = through_cell * gates[2 * width + i];
        d_gates[width + i] = through_cell * before[i];
        d_gates[2 * width + i] = through_cell * gates[i];
        d_gates[3 * width + i] = arrived * std::tanh(after[i]);
        d_cell[i] = through_cell * gates[width + i];
      }
      for (std::int64_t i = 0; i < 4 * width; ++i) d_gates[i] *= (i / width == 2 ? 1 : gates[i]) - gates[i] * gates[i];
      outputs[kProjectedGradient].write(row, d_gates);
      d_hidden = times(weight, width, d_gates);
    }
    outputs[kHiddenGradient].write(sequence, d_hidden);
    outputs[kCellGradient].write(sequence, d_cell);
  }
}

}  // namespace ops

LstmResult lstm(const Tensor& x, const LstmWeights& weights, const LstmState& state) {
  using ops::Lstm;
  const ops::RecurrentOperands operands(Lstm::kName, x.device());
  const Shape& input = operands.shape("the input", x, 3);
  const Shape& recurrent = operands.shape("weight_hh", weights.weight_hh, 2);
  const std::int64_t rows = recurrent[0];
  const std::int64_t width = recurrent[1];
  if (checked_multiply(4, width) != rows) {
    fail<ShapeError>("lstm: weight_hh is {}, not [4 width, width]", to_string(recurrent));
  }
  const Layout& weight_ih = operands.layout("weight_ih", weights.weight_ih);
  ops::require_shape(Lstm::kName, "weight_ih", weight_ih, {rows, input[2]});
  if (weight_ih.dtype == DType::i32 || weight_ih.dtype == DType::i64) {
    fail<TypeError>("lstm: weight_ih is {}, not a float, i8 or a block format", name(weight_ih.dtype));
  }
  const Tensor bias = operands.floats_or_zeros("bias_ih", weights.bias_ih, {rows}) +
                      operands.floats_or_zeros("bias_hh", weights.bias_hh, {rows});
  const Tensor hidden = contiguous(operands.floats_or_zeros("the hidden state", state.hidden, {input[1], width}));
  const Tensor cell = contiguous(operands.floats_or_zeros("the cell", state.cell, {input[1], width}));

  const std::vector<Tensor> inputs{linear(operands.floats("the input", x, input), weights.weight_ih), weights.weight_hh,
                                   bias, hidden, cell};
  const std::vector<Tensor> results = apply_all(Lstm{std::ranges::any_of(inputs, Recorder::is_followed)}, inputs);
  return {cast(results[Lstm::kOutput], x.dtype()), LstmState{results[Lstm::kLastHidden], results[Lstm::kLastCell]}};
}

}  // namespace treadle
