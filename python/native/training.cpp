// Tapes, optimisers and compiled programs.

#include <nanobind/stl/map.h>

#include <memory>
#include <optional>
#include <thread>

#include "arguments.h"
#include "treadle/autograd.h"
#include "treadle/error.h"
#include "treadle/optimizers.h"
#include "treadle/program.h"

namespace treadle::python {
namespace {

using namespace nb::literals;

/// A Tape must be used and destroyed by its own thread, but any thread can get hold of a Python object.
class ThreadsTape {
 public:
  explicit ThreadsTape(const TensorList& parameters) {
    close_abandoned();
    tape_ = std::make_unique<Tape>(parameters.value);
  }
  ThreadsTape(const ThreadsTape&) = delete;
  ThreadsTape& operator=(const ThreadsTape&) = delete;
  ~ThreadsTape() { close(); }

  Tape& get() const {
    if (thread_ != std::this_thread::get_id()) throw ValueError("gradients: the tape belongs to another thread");
    if (tape_ == nullptr) throw ValueError("gradients: the tape has been closed; ask inside its `with` block");
    return *tape_;
  }

  void close() {
    if (tape_ != nullptr && thread_ != std::this_thread::get_id()) abandoned().emplace(thread_, std::move(tape_));
    tape_.reset();
  }

 private:
  using Abandoned = std::multimap<std::thread::id, std::unique_ptr<Tape>>;

  /// Those that another thread closed. The GIL guards them.
  static Abandoned& abandoned() {
    static auto* const tapes = new Abandoned;
    return *tapes;
  }

  static void close_abandoned() {
    while (abandoned().extract(std::this_thread::get_id())) continue;
  }

  std::thread::id thread_ = std::this_thread::get_id();
  std::unique_ptr<Tape> tape_;
};

void bind_tape(nb::module_& module) {
  nb::class_<ThreadsTape>(
      module, "Tape", nb::is_final(),
      "Records what its thread computes from some float tensors, to differentiate it in reverse.\n\n"
      "It works alike inside a function that is being compiled. All other tensors are constants.\n"
      "It holds the values that it has seen until gradients() is called or its `with` block ends.")
      .def(nb::init<const TensorList&>(), "parameters"_a)
      .def(
          "gradients",
          [](const ThreadsTape& self, const Tensor& loss) {
            Tape& tape = self.get();
            const WithoutGil released;
            return tape.gradients(loss);
          },
          "loss"_a, "The gradient of `loss`, which has one element, for each parameter. This uses up the tape.")
      .def(
          "gradients",
          [](const ThreadsTape& self, const TensorList& results, const TensorList& result_gradients) {
            Tape& tape = self.get();
            const WithoutGil released;
            return tape.gradients(results.value, result_gradients.value);
          },
          "results"_a, "result_gradients"_a,
          "The same for the sum of each of `results` times its entry of `result_gradients`.")
      .def("__enter__", [](nb::handle_t<ThreadsTape> self) { return self; })
      .def(
          "__exit__", [](ThreadsTape& self, const nb::args& /*details*/) { self.close(); },
          nb::sig("def __exit__(self, *details: object) -> None"));
}

void bind_optimizers(nb::module_& module) {
  nb::class_<Optimizer>(module, "Optimizer",
                        "Updates float parameters in place, by PyTorch's formulas. To compile step(), make the "
                        "optimiser first,\nand call it inside the function.")
      .def(
          "step",
          [](Optimizer& self, const TensorList& gradients) {
            const WithoutGil released;
            self.step(gradients.value);
          },
          "gradients"_a, "Takes a gradient for each parameter, in order. If one does not fit, nothing is changed.")
      .def("set_learning_rate", &Optimizer::set_learning_rate, "rate"_a,
           "Holds from the next step on, in compiled programs too.")
      .def(
          "state", [](const Optimizer& self) { return self.state(); },
          "The tensors that carry over from step to step, by name. Save them, and copy() into them to resume.");

  const SgdOptions sgd;
  nb::class_<Sgd, Optimizer>(
      module, "Sgd",
      "velocity = momentum * velocity + gradient + weight_decay * x, then x -= learning_rate * velocity.")
      .def(
          "__init__",
          [](Sgd* self, const TensorList& parameters, double learning_rate, double momentum, double weight_decay) {
            new (self) Sgd(parameters.value, {learning_rate, momentum, weight_decay});
          },
          "parameters"_a, nb::kw_only(), "learning_rate"_a = sgd.learning_rate, "momentum"_a = sgd.momentum,
          "weight_decay"_a = sgd.weight_decay);

  const AdamWOptions adam;
  nb::class_<AdamW, Optimizer>(module, "AdamW",
                               "x -= learning_rate * (weight_decay * x + m / (sqrt(v) + epsilon)), where m and v are "
                               "the running\nmeans of the gradient and of its square, corrected for starting at zero.")
      .def(
          "__init__",
          [](AdamW* self, const TensorList& parameters, double learning_rate, double beta1, double beta2,
             double epsilon, double weight_decay) {
            new (self) AdamW(parameters.value, {learning_rate, beta1, beta2, epsilon, weight_decay});
          },
          "parameters"_a, nb::kw_only(), "learning_rate"_a = adam.learning_rate, "beta1"_a = adam.beta1,
          "beta2"_a = adam.beta2, "epsilon"_a = adam.epsilon, "weight_decay"_a = adam.weight_decay);
}

using ListFunction = nb::typed<nb::callable, std::vector<Tensor>(std::vector<Tensor>)>;

void construct_program(Program* self, const ListFunction& function, const TensorList& examples, bool fuse,
                       const std::optional<DeviceChoice>& fallback) {
  const auto traced = [&](std::span<const Tensor> inputs) {
    const WithGil held;
    const nb::tuple arguments = nb::make_tuple(std::vector<Tensor>(inputs.begin(), inputs.end()));
    return nb::cast<std::vector<Tensor>>(call(function, arguments));
  };
  const WithoutGil released;
  new (self) Program(traced, examples.value, {.fuse = fuse, .fallback = fallback ? &to_device(*fallback) : nullptr});
}

void bind_program(nb::module_& module) {
  nb::class_<Program>(module, "_Program")
      .def("__init__", construct_program, "function"_a, "examples"_a, "fuse"_a, "fallback"_a.none())
      .def("run",
           [](Program& self, const TensorList& inputs) {
             const WithoutGil released;
             return self.run(inputs.value);
           })
      .def("run_into",
           [](Program& self, const TensorList& inputs, const TensorList& outputs) {
             const WithoutGil released;
             self.run_into(inputs.value, outputs.value);
           })
      .def("describe", &Program::describe)
      .def("graphviz", &Program::graphviz);
}

}  // namespace

void bind_training(nb::module_& module) {
  bind_tape(module);
  bind_optimizers(module);
  bind_program(module);
}

}  // namespace treadle::python
