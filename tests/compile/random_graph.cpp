#include "compile/random_graph.h"

#include <array>
#include <optional>

#include "ops/paged_attention.h"
#include "support/tensors.h"
#include "treadle/autograd.h"

namespace treadle::test {
namespace {

/// Every value is a square matrix of modest size. Every choice is a statement of its own, so that the order of
/// evaluation cannot matter.
class Builder {
 public:
  Builder(std::uint64_t seed, Tensors inputs, Tensors weights, bool differentiated)
      : random_(seed), values_(inputs.begin(), inputs.end()), weights_(weights), differentiated_(differentiated) {}

  std::vector<Tensor> results() {
    for (std::int64_t steps = random_.integer(3, 24); steps > 0; --steps) values_.push_back(step());
    std::vector<Tensor> results = {values_.back()};
    while (random_.one_in(2)) results.push_back(any());
    return results;
  }

 private:
  const Tensor& pick(Tensors tensors) { return tensors[random_.integer(0, std::ssize(tensors) - 1)]; }
  Tensor any() { return pick(values_); }

  Activation activation() {
    return static_cast<Activation>(random_.integer(0, static_cast<std::int64_t>(Activation::softplus)));
  }

  /// Lets later steps, or the caller, read a value from the middle of a pattern.
  Tensor shared(const Tensor& value) {
    if (random_.one_in(6)) values_.push_back(value);
    return value;
  }

  Tensor step() {
    constexpr std::array kKinds = {&Builder::fusable,     &Builder::fusable,   &Builder::fusable, &Builder::rotation,
                                   &Builder::elementwise, &Builder::reduction, &Builder::moving,  &Builder::writing};
    const Tensor x = random_.one_in(5) ? any() : values_.back();
    const Tensor whole = any();
    other_ = random_.one_in(2) ? slice(whole, 0, 3, 4) : whole;
    heads_ = random_.one_in(2);
    axis_ = static_cast<int>(random_.integer(0, 1));
    return (this->*kKinds.at(random_.integer(0, kKinds.size() - 1)))(x);
  }

  Tensor fusable(const Tensor& x) {
    switch (random_.integer(0, 9)) {
      case 0:
      case 1:
        return heads_ ? x + other_ : other_ + x;
      case 2:
        return x * relu(layer_norm(other_, 1));
      case 3: {
        const Tensor gain = rms_norm(other_, 1);
        return shared(heads_ ? rms_norm(x, 1e-2F) : layer_norm(x, 1e-2F)) * gain;
      }
      case 4:
        return activate(x, activation());
      case 5:
        return linear(heads_ ? x : shared(layer_norm(x, 1e-2F)), pick(weights_));
      case 6: {
        const Tensor scales = sigmoid(slice(other_, 0, 0, 1));
        const Tensor product = shared(linear(x, pick(weights_)));
        return (heads_ ? product : product * scales) + other_;
      }
      case 7: {
        const Tensor normed = rms_norm(x, 1e-2F);
        const Tensor gate = shared(linear(normed, pick(weights_)));
        const Tensor source = heads_ ? normed : tanh(any());
        const Tensor up = shared(linear(source, pick(weights_)));
        return shared(activate(gate, activation())) * up;
      }
      case 8:
        return shared(tanh(shared(heads_ ? x / 3.0 : x * 0.3))) * 3.0;
      default: {
        const Tensor first = linear(x, pick(weights_));
        return first - linear(x, pick(weights_));
      }
    }
  }

  Tensor rotation(const Tensor& x) {
    const Shape split = {kSide, 2, kSide / 2};
    const Tensor positions = arange(0, kSide, 1, DType::i32, x.device());
    const Tensor table = random_.one_in(3) ? slice(reshape(tanh(any()), split), 2, 1, 7)
                                           : rope_table(positions, rope_frequencies(kSide / 2, 100));
    const Tensor heads = reshape(x, split);
    const RopePairing pairing = heads_ ? RopePairing::half : RopePairing::interleaved;
    if (random_.one_in(4)) return reshape(rope_in_place(writable(heads), table, pairing), x.shape());
    const Tensor keys = rope(heads, table, pairing);
    Tensor joined = shared(reshape(keys, x.shape()));
    if (differentiated_) return joined;

    static_assert(kSide == kPageTokens);
    const TokenPlaces places = {positions, zeros_like(positions), zeros({1, 1}, DType::i32, x.device())};
    const KvPages pages = make_kv_pages(1, split[1], split[2], axis_ == 0 ? DType::bf16 : DType::f32, x.device());
    if (random_.one_in(4)) copy(other_, x);
    write_cache(pages, keys, reshape(any(), split), places);
    return reshape(paged_attention(heads, pages, places, 0.25F), x.shape());
  }

  Tensor elementwise(const Tensor& x) {
    switch (random_.integer(0, 6)) {
      case 0:
        return heads_ ? maximum(x, other_) : minimum(other_, x);
      case 1:
        return heads_ ? where(x > other_, x, other_) : where(x < 0.5, x, 0.25);
      case 2:
        return heads_ ? clamp(x, -1, 2) : abs(x) - 0.5;
      case 3:
        return heads_ ? sin(x) : cos(-x);
      case 4:
        return heads_ ? log(square(x) + 1.0) : exp(-abs(x));
      case 5:
        return heads_ ? x / (abs(other_) + 1.0) : sqrt(1.0 + square(x));
      default:
        return cast(heads_ ? cast(x, DType::bf16) : silu(cast(x, DType::f16)), DType::f32);
    }
  }

  Tensor reduction(const Tensor& x) {
    switch (random_.integer(0, 5)) {
      case 0:
        return heads_ ? x - mean(x, axis_, true) : x + sum(other_) * 1e-3;
      case 1:
        return heads_ ? x - max(x, axis_, true) : x - min(x, axis_);
      case 2:
        return heads_ ? softmax(x, axis_) * 8.0 : log_softmax(x, axis_);
      case 3:
        return heads_ ? cumsum(x, axis_) / 16.0 : x - logsumexp(x, axis_, true);
      case 4:
        return heads_ ? sort(x, axis_).values : gather(x, axis_, argsort(any(), axis_));
      default:
        return heads_ ? take_rows(x, argmax(any(), axis_)) : matmul(x, softmax(any(), 0));
    }
  }

  Tensor moving(const Tensor& x) {
    switch (random_.integer(0, 5)) {
      case 0:
      case 1:
        return heads_ ? transpose(x) : reshape(permute(reshape(x, {4, 8, kSide}), {1, 0, 2}), x.shape());
      case 2:
        return heads_ ? roll(x, 5, axis_) : flip(x, axis_);
      case 3:
        return concat({slice(x, axis_, 7, kSide), slice(any(), axis_, 0, 14, 2)}, axis_);
      case 4:
        return pad(slice(x, axis_, 2, kSide - 3), axis_, 1, 4, heads_ ? Padding::reflect : Padding::constant);
      default:
        return heads_ ? tile(slice(x, 0, 0, kSide / 2), {2, 1}) : linear(x, softmax(any()));
    }
  }

  Tensor writing(const Tensor& x) {
    const Tensor target = writable(any());
    copy(slice(x, axis_, 0, kSide / 2), slice(target, axis_, heads_ ? 0 : 1, kSide, 2));
    return heads_ ? x : target;
  }

  /// A tape refuses to go on once a value that it needs has been written to.
  Tensor writable(const Tensor& x) const { return differentiated_ ? clone(x) : x; }

  conformance::Random random_;
  std::vector<Tensor> values_;
  Tensors weights_;
  bool differentiated_;
  // Drawn for each step: a matrix or a row, a coin and an axis.
  Tensor other_;
  bool heads_ = false;
  int axis_ = 0;
};

}  // namespace

std::vector<Tensor> random_graph(std::uint64_t seed, Tensors inputs, Tensors weights, bool differentiated) {
  if (!differentiated) return Builder(seed, inputs, weights, false).results();
  std::vector<Tensor> parameters(inputs.begin(), inputs.end());
  parameters.push_back(weights.front());
  Tape tape(parameters);
  std::vector<Tensor> results = Builder(seed, inputs, weights, true).results();
  for (const Tensor& gradient : tape.gradients(mean(square(results.front())))) results.push_back(gradient);
  return results;
}

}  // namespace treadle::test
