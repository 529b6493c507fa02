#include <algorithm>
#include <unordered_set>
#include <utility>

#include "autograd/adjoints.h"
#include "autograd/recompute.h"
#include "base/fail.h"
#include "core/recorder.h"
#include "core/tensor_data.h"
#include "treadle/autograd.h"
#include "treadle/ops/create.h"
#include "treadle/ops/data.h"

namespace treadle {
namespace {

/// Passes the gradients of a node's results on to its inputs.
void pull_back(const Record& record, const Recomputed& recomputed, Adjoints& adjoints) {
  const Node& node = record.node;
  std::vector<Tensor> arrived;
  for (const Tensor& output : node.outputs) arrived.push_back(adjoints.take(output));
  if (std::ranges::none_of(arrived, [](const Tensor& gradient) { return static_cast<bool>(gradient); })) return;

  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (record.followed[i] && is_quantized(node.inputs[i].dtype())) {
      fail<UnsupportedError>("quantize has no gradient, but {} reads {}, which was made from a parameter; detach() it",
                             node.op.name(), to_string(node.inputs[i]));
    }
  }
  const Record values = recomputed.substituted(record);
  const Gradients gradients = node.op.gradient(GradientCall(values, arrived));
  for (std::size_t i = 0; i < std::min(gradients.size(), node.inputs.size()); ++i) {
    if (!record.followed[i] || !gradients[i]) continue;
    if (gradients[i].shape() != node.inputs[i].shape()) {
      fail<ShapeError>("{}: its rule gave {} as the gradient of {}", node.op.name(), to_string(gradients[i]),
                       to_string(node.inputs[i]));
    }
    adjoints.add(node.inputs[i], gradients[i]);
  }
}

void require_paired(std::span<const Tensor> results, std::span<const Tensor> gradients) {
  if (results.size() != gradients.size()) {
    fail<ValueError>("gradients: {} results were given with {} gradients", results.size(), gradients.size());
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto pair = [&] {
      return fmt::format("{} and its gradient {}", to_string(results[i]), to_string(gradients[i]));
    };
    if (!is_float(results[i].dtype()) || !is_float(gradients[i].dtype())) {
      fail<TypeError>("gradients: the result {} must be floats", pair());
    }
    if (results[i].shape() != gradients[i].shape())
      fail<ShapeError>("gradients: the result {} differ in shape", pair());
  }
}

}  // namespace

Tape::Tape(std::vector<Tensor> parameters) : parameters_(std::move(parameters)) {
  for (const Tensor& parameter : parameters_) {
    const Layout& layout = parameter.data().layout;
    if (!is_float(layout.dtype)) fail<TypeError>("tape: the parameter {} is not a float", to_string(parameter));
    if (is_broadcast(layout)) fail<ValueError>("tape: the parameter {} is broadcast", to_string(layout));
  }
  recorder_ = std::make_unique<Recorder>(parameters_);
}

Tape::~Tape() = default;

std::vector<Tensor> Tape::gradients(const Tensor& loss) {
  if (loss.count() != 1) fail<ShapeError>("gradients: the loss {} must have one element", to_string(loss));
  const Tensor one = ones(loss.shape(), DType::f32, loss.device());
  return gradients({&loss, 1}, {&one, 1});
}

std::vector<Tensor> Tape::gradients(std::span<const Tensor> results, std::span<const Tensor> result_gradients) {
  if (recorder_ == nullptr) fail<ValueError>("gradients: this tape has been used up");
  if (!recorder_->is_in_own_trace()) fail<ValueError>("gradients: the tape began outside the function being compiled");
  require_paired(results, result_gradients);
  if (std::ranges::none_of(results, [&](const Tensor& result) { return recorder_->follows(result); })) {
    fail<ValueError>("gradients: no result was computed from a parameter since the tape began");
  }
  std::vector<Record> records = std::exchange(recorder_, nullptr)->stop();

  Adjoints adjoints;
  for (std::size_t i = 0; i < results.size(); ++i) adjoints.add(results[i], result_gradients[i]);
  Recomputed recomputed(records);
  // Each record is dropped as it is passed, and with it the values that nothing earlier needs.
  for (; !records.empty(); records.pop_back()) {
    recomputed.reach(records);
    pull_back(records.back(), recomputed, adjoints);
  }

  std::unordered_set<const Buffer*> taken;
  for (const Tensor& given : result_gradients) taken.insert(given.data().buffer.get());
  std::vector<Tensor> gradients;
  for (const Tensor& parameter : parameters_) {
    const Tensor gradient = adjoints.read(parameter);
    if (!gradient) {
      gradients.push_back(zeros_like(parameter));
    } else if (gradient.is_contiguous() && taken.insert(gradient.data().buffer.get()).second) {
      gradients.push_back(gradient);
    } else {
      gradients.push_back(clone(gradient));
    }
  }
  return gradients;
}

Tensor detach(const Tensor& x) {
  if (!Recorder::is_followed(x)) return x;
  const Recorder::Pause pause;
  return clone(x);
}

}  // namespace treadle
