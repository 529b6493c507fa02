#include "ops/cross_entropy.h"

#include "backends/cpu/isa/norm.h"
#include "backends/cpu/row_map.h"
#include "ops/checks.h"

namespace treadle::cpu_backend {
namespace {

/// The logits and targets that both passes read.
class TokenKernel : public CpuKernel {
 public:
  TokenKernel(const Context& context, const NodeSpec& spec, std::int64_t ignored_index)
      : CpuKernel(context),
        logits_(context, spec.inputs[0], scratch()),
        targets_(spec.inputs[1]),
        ignored_index_(ignored_index) {}

 protected:
  std::int64_t classes() const { return logits_.width(); }

  /// Checks the targets, then calls visit(token, thread, its logits or null if it is ignored, its target).
  template <class Visit>
  void for_each_token(const Launch& launch, const Visit& visit) const {
    const std::int64_t tokens = live_rows(launch, logits_.layout());
    const auto target_of = [&](std::int64_t token) { return index_at(targets_, launch.inputs[1].host(), token); };
    for (std::int64_t token = 0; token < tokens; ++token) {
      const std::int64_t target = target_of(token);
      if (target != ignored_index_) ops::require_index(ops::CrossEntropy::kName, "target", target, classes());
    }
    for_each_row(context(), tokens, classes(), [&](std::int64_t token, int thread) {
      const std::int64_t target = target_of(token);
      visit(token, thread, target == ignored_index_ ? nullptr : logits_.read(launch, 0, token, thread), target);
    });
  }

 private:
  WholeRows logits_;
  Layout targets_;
  std::int64_t ignored_index_;
};

class CrossEntropy final : public TokenKernel {
 public:
  using TokenKernel::TokenKernel;

  void launch(const Launch& launch) const override {
    auto* losses = reinterpret_cast<float*>(launch.outputs[0].host());
    auto* counted = reinterpret_cast<std::int8_t*>(launch.outputs[1].host());
    for_each_token(launch, [&](std::int64_t token, int /*thread*/, const float* logits, std::int64_t target) {
      counted[token] = logits != nullptr ? 1 : 0;
      losses[token] = 0;
      if (logits == nullptr) return;
      const SoftmaxShift shift = context().isa->norm->softmax_shift(logits, classes());
      losses[token] = shift.peak - logits[target] + shift.log_total;
    });
  }
};

class CrossEntropyBackward final : public TokenKernel {
 public:
  CrossEntropyBackward(const Context& context, const NodeSpec& spec)
      : TokenKernel(context, spec, spec.op.as<ops::CrossEntropyBackward>()->ignored_index),
        arrived_(context, spec.inputs[2], scratch()),
        output_(context, spec.outputs[0], scratch()) {}

  void launch(const Launch& launch) const override {
    for_each_token(launch, [&](std::int64_t token, int thread, const float* logits, std::int64_t target) {
      output_.write(launch, token, thread, [&](float* out) {
        if (logits == nullptr) {
          std::fill_n(out, classes(), 0.0F);
          return;
        }
        const float arrived = *arrived_.read(launch, 2, token, thread);
        context().isa->norm->softmax(logits, arrived, out, classes());
        out[target] -= arrived;
      });
    });
  }

 private:
  WholeRows arrived_;
  WholeRows output_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_cross_entropy(const Context& context, const NodeSpec& spec) {
  return std::make_unique<CrossEntropy>(context, spec, spec.op.as<ops::CrossEntropy>()->ignored_index);
}

std::unique_ptr<Kernel> prepare_cross_entropy_backward(const Context& context, const NodeSpec& spec) {
  return std::make_unique<CrossEntropyBackward>(context, spec);
}

}  // namespace treadle::cpu_backend
