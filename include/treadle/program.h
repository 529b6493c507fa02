#pragma once

#include <array>
#include <concepts>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "treadle/tensor.h"

namespace treadle {

/// Memory for intermediate values, on any number of devices. Programs that never run at the same time can share one,
/// which grows to the largest.
class Arena;
std::shared_ptr<Arena> make_arena();

struct CompileOptions {
  bool fuse = true;
  /// Null gives the program an arena of its own.
  std::shared_ptr<Arena> arena;
  /// Runs the ops that their own device lacks. With null, such an op throws UnsupportedError, as it does when eager.
  Device* fallback = &cpu();
};

using TensorFunction = std::function<std::vector<Tensor>(std::span<const Tensor>)>;  ///< from inputs to results

/// A function of tensors that was traced, fused, planned and prepared once. It gives the same bits as calling the
/// function. It shares ownership of the tensors that the function used and sees later writes to them, but does not keep
/// the function. It serves one caller at a time. Ops that make no difference are left out, unless they read i32 or i64
/// values: a bad index throws IndexError even if nothing uses what it selects. The function may move values between
/// devices with to().
class Program {
 public:
  /// Traces `function` on stand-ins for `examples`. Reading a traced value throws ValueError.
  Program(const TensorFunction& function, std::span<const Tensor> examples, const CompileOptions& options = {});
  Program(Program&&) noexcept;
  Program& operator=(Program&&) noexcept;
  ~Program();

  /// Returns new tensors, which later runs leave alone. The inputs must have the examples' types, shapes and devices.
  std::vector<Tensor> run(std::span<const Tensor> inputs);

  /// Writes the results into `outputs`. Allocates nothing if the inputs have the examples' strides and the outputs are
  /// contiguous and overlap no operand. A device that captures its launches allocates in the first run, and once more
  /// for each operand that changes its place: from then on that is copied, and the capture is kept.
  void run_into(std::span<const Tensor> inputs, std::span<const Tensor> outputs);

  /// run() for a program with one result.
  template <std::same_as<Tensor>... Tensors>
  Tensor operator()(const Tensors&... inputs) {
    return run_single(std::array<Tensor, sizeof...(Tensors)>{inputs...});
  }

  /// One line for each launch or transfer: the op, its operands, its device, and the reason if that is the fallback.
  std::string describe() const;

  /// The same as a graph in the DOT language.
  std::string graphviz() const;

 private:
  Tensor run_single(std::span<const Tensor> inputs);

  class State;
  std::unique_ptr<State> state_;
};

/// Compiles a function that takes tensors and returns one.
template <class Function, std::same_as<Tensor>... Tensors>
Program compile(const Function& function, const Tensors&... examples) {
  const auto traced = [&]([[maybe_unused]] std::span<const Tensor> inputs) {
    return [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
      return std::vector<Tensor>{function(inputs[kIndex]...)};
    }(std::index_sequence_for<Tensors...>{});
  };
  return {traced, std::array<Tensor, sizeof...(Tensors)>{examples...}};
}

}  // namespace treadle
