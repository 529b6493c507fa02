#include "train/learner.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "base/sizes.h"
#include "core/recorder.h"
#include "core/tensor_data.h"
#include "models/weights.h"
#include "train/marked_batch.h"
#include "treadle/autograd.h"

namespace treadle::train {
namespace {

/// A program's inputs. All but the last are lists of i32.
enum Input : std::uint8_t { kTokens, kPositions, kSequences, kOffsets, kRows, kTargets, kWeight };

constexpr auto kNoTarget = static_cast<std::int32_t>(CrossEntropyOptions().ignored_index);

// A piece of the logits has about this many, but rows enough to be worth a pass over the head's weights.
constexpr std::int64_t kPieceLogits = std::int64_t{16} << 20;
constexpr std::int64_t kFewestPieceRows = 96;

/// Rounds up to one of so many sizes between two powers of two, and to a multiple of 32.
std::int64_t bucket(std::int64_t count, std::int64_t sizes) {
  const auto power = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(count)));
  return round_up(count, std::max<std::int64_t>(32, power / sizes));
}

/// Nothing is predicted from the last token, so the model never sees it.
std::int64_t inputs_of(const Passage& passage) { return std::ssize(passage.tokens) - 1; }

/// The lists of a run. Its padding is one more sequence, which has no loss.
std::vector<std::vector<std::int32_t>> lists_of(Passages passages, std::int64_t context) {
  std::vector<std::vector<std::int32_t>> lists(kWeight);
  const auto put = [&](Input list, std::int64_t value) { lists[list].push_back(static_cast<std::int32_t>(value)); };
  const auto put_token = [&](TokenId token, std::int64_t position) {
    put(kTokens, token);
    put(kPositions, position);
    put(kSequences, std::ssize(lists[kOffsets]) - 1);
  };
  put(kOffsets, 0);
  for (const Passage* passage : passages) {
    for (std::int64_t position = 0; position < inputs_of(*passage); ++position) {
      if (passage->learned[position + 1]) {
        put(kRows, std::ssize(lists[kTokens]));
        put(kTargets, passage->tokens[position + 1]);
      }
      put_token(passage->tokens[position], position);
    }
    put(kOffsets, std::ssize(lists[kTokens]));
  }
  const std::int64_t tokens = bucket(std::ssize(lists[kTokens]), 8);
  for (std::int64_t position = 0; std::ssize(lists[kTokens]) < tokens; ++position) put_token(0, position % context);
  const std::int64_t rows = std::min(tokens, bucket(std::ssize(lists[kRows]), 2));
  lists[kRows].resize(rows, 0);
  lists[kTargets].resize(rows, kNoTarget);
  const std::size_t sequences = std::max<std::size_t>(std::bit_ceil(passages.size()), 8) + 1;
  lists[kOffsets].resize(sequences + 1, static_cast<std::int32_t>(tokens));
  return lists;
}

void add_to(const Tensor& total, const Tensor& part) { copy(total + part, total); }

float finite(double value, std::string_view name) {
  if (!std::isfinite(value)) fail<ValueError>("{} is not finite. Try a lower --learning-rate", name);
  return static_cast<float>(value);
}

}  // namespace

Learner::Learner(const Checkpoint& checkpoint, const Adapter& adapter, const LayerDevices& devices,
                 const EngineOptions& engine, const LearnerOptions& options, std::function<void()> between)
    : config_(checkpoint.config()),
      device_(*devices.layers.front()),
      engine_(engine),
      options_(options),
      compile_options_{.fuse = engine.execution == Execution::fused, .arena = make_arena(), .fallback = devices.host},
      between_(std::move(between)),
      model_(load_model(checkpoint, devices, engine.memory.weight_type, engine.memory.context)),
      named_(adapter.named()),
      parameters_(adapter.trainable()),
      optimizer_(parameters_, {.weight_decay = options.weight_decay}) {
  for (const Tensor& parameter : parameters_) {
    const auto is_outside = [&](const AdaptedModule& owner) {
      return owner.module.spec.layer < 0 && (overlap(owner.a, parameter) || overlap(owner.b, parameter));
    };
    if (std::ranges::any_of(adapter.modules(), is_outside)) outer_.push_back(gradients_.size());
    gradients_.push_back(zeros_like(parameter));
  }
}

float Learner::loss(Passages passages) { return mean_loss(passages, false); }

StepResult Learner::step(Passages passages, double learning_rate) {
  const float loss = mean_loss(passages, true);
  if (!update_) update_ = compile("the update", [&](std::span<const Tensor>) { return std::vector{update()}; }, {});
  optimizer_.set_learning_rate(learning_rate);
  return {loss, finite(to_floats((*update_)()).front(), "the gradient")};
}

std::map<std::string, Tensor> Learner::state() const {
  std::map<std::string, Tensor> state = optimizer_.state();
  state.insert(named_.begin(), named_.end());
  return state;
}

float Learner::mean_loss(Passages passages, bool learns) {
  double learned = 0;
  for (const Passage* passage : passages) learned += static_cast<double>(passage->learned_count());
  double total = 0;
  while (!passages.empty()) {
    std::size_t count = 1;
    std::int64_t room = engine_.chunk - inputs_of(*passages.front());
    while (count < passages.size() && (room -= inputs_of(*passages[count])) >= 0) ++count;
    between_();
    total += run(passages.first(count), learns, static_cast<float>(1 / learned));
    passages = passages.subspan(count);
  }
  return finite(total / learned, "the loss");
}

double Learner::run(Passages passages, bool learns, float weight) {
  std::vector<Tensor> inputs;
  for (const std::vector<std::int32_t>& list : lists_of(passages, config_.context)) {
    inputs.push_back(from_values(list, {std::ssize(list)}, device_));
  }
  inputs.push_back(from_values(std::span(&weight, 1), {1}, device_));

  const Form form{learns, inputs[kTokens].count(), inputs[kRows].count(), inputs[kOffsets].count()};
  auto program = programs_.find(form);
  if (program == programs_.end()) {
    const std::string title =
        fmt::format("the {} of {} among {} tokens", learns ? "gradient" : "loss", form.rows, form.tokens);
    const auto function = [&](std::span<const Tensor> traced) { return token_losses(traced, learns); };
    program = programs_.emplace(form, compile(title, function, inputs)).first;
  }
  double total = 0;
  for (const Tensor& piece : program->second.run(inputs)) {
    for (const float loss : to_floats(piece)) total += loss;
  }
  return total;
}

Program Learner::compile(const std::string& title, const TensorFunction& function,
                         std::span<const Tensor> examples) const {
  Program program(function, examples, compile_options_);
  if (engine_.on_plan) engine_.on_plan(title, program);
  return program;
}

Tensor Learner::hidden_states(std::span<const Tensor> inputs) const {
  const Packing packing{inputs[kPositions], inputs[kSequences], inputs[kOffsets]};
  PackedBatch batch(inputs[kTokens], {}, {packing}, config_.layer_states);
  if (!options_.recompute) return model_->hidden_states(batch);
  MarkedBatch marked(batch);
  return model_->hidden_states(marked);
}

std::vector<Tensor> Learner::token_losses(std::span<const Tensor> inputs, bool learns) {
  Tape tape(learns ? parameters_ : std::vector<Tensor>());
  const Tensor hidden = hidden_states(inputs);

  const std::int64_t rows = inputs[kRows].count();
  const std::int64_t most = std::max(kFewestPieceRows, kPieceLogits / config_.vocabulary);
  const std::int64_t piece_rows = ceil_divide(rows, ceil_divide(rows, most));
  std::vector<Tensor> losses;
  std::vector<Tensor> pieces;
  std::vector<Tensor> of_pieces;
  for (std::int64_t first = 0; first < rows; first += piece_rows) {
    const auto part = [&](Input list) { return slice(inputs[list], 0, first, std::min(rows, first + piece_rows)); };
    const Tensor& piece = pieces.emplace_back(take_rows(hidden, part(kRows)));
    if (learns) {
      of_pieces.push_back(head_gradient(piece, part(kTargets), inputs[kWeight], losses));
    } else {
      losses.push_back(cross_entropy(model_->logits(piece), part(kTargets), {LossReduction::none}));
    }
  }
  // It is not followed if only the head is adapted.
  if (Recorder::is_followed(hidden)) {
    const std::vector<Tensor> gradients = tape.gradients(pieces, of_pieces);
    for (std::size_t index = 0; index < gradients.size(); ++index) add_to(gradients_[index], gradients[index]);
  }
  return losses;
}

// Each piece is differentiated at once, on a tape of its own, so that its logits need not be kept.
Tensor Learner::head_gradient(const Tensor& hidden, const Tensor& targets, const Tensor& weight,
                              std::vector<Tensor>& losses) {
  const Recorder::Pause pause;
  std::vector<Tensor> sources;
  for (const std::size_t index : outer_) sources.push_back(parameters_[index]);
  sources.push_back(hidden);
  Tape tape(std::move(sources));
  const Tensor& loss = losses.emplace_back(cross_entropy(model_->logits(hidden), targets, {LossReduction::none}));
  const std::vector<Tensor> gradients = tape.gradients(sum(loss) * weight);
  for (std::size_t index = 0; index < outer_.size(); ++index) add_to(gradients_[outer_[index]], gradients[index]);
  return gradients.back();
}

Tensor Learner::update() {
  Tensor squares = zeros({}, DType::f32, device_);
  for (const Tensor& gradient : gradients_) squares = squares + sum(square(gradient));
  optimizer_.step(options_.clip > 0 ? clip_by_norm(gradients_, options_.clip) : gradients_);
  const Tensor zero = zeros({}, DType::f32, device_);
  for (const Tensor& gradient : gradients_) copy(zero, gradient);
  return sqrt(squares);
}

std::int64_t kept_bytes(const ModelConfig& config, std::int64_t tokens) {
  const std::int64_t floats = 8 * config.width + 3 * std::max(config.feed_forward_width, 2 * config.width);
  return tokens * config.layers * floats * std::int64_t{sizeof(float)};
}

}  // namespace treadle::train
