// Which loop each elementwise op runs.

#include "backends/cpu/isa/elementwise.h"

#include <array>
#include <memory>
#include <vector>

#include "backends/cpu/elementwise_kernel.h"
#include "compile/soft_cap.h"
#include "ops/activation.h"
#include "ops/binary.h"
#include "ops/elementwise_rules.h"
#include "ops/mask.h"
#include "ops/unary.h"

namespace treadle::cpu_backend {
namespace {

DType widened(DType dtype) { return is_float(dtype) ? DType::f32 : dtype; }

/// The two operands of a loop, of which one may be a number.
class Pair {
 public:
  /// Inputs `first` and the next, or else the number as an element of `dtype`.
  Pair(const Context& context, const NodeSpec& spec, int first, DType dtype, double number, bool number_first)
      : first_(first), number_first_(number_first) {
    if (std::ssize(spec.inputs) > first + 1) return;
    const std::vector<std::byte> element = ops::stored_number(dtype, number);
    numbers_ = std::make_shared<Numbers>();
    context.isa->elementwise->repeat(std::ssize(element), element.data(), numbers_->piece.data(),
                                     kPieceBytes / std::ssize(element));
  }

  const std::byte* a(const Pieces& pieces) const { return number_first_ ? other(pieces) : pieces.inputs[first_]; }
  const std::byte* b(const Pieces& pieces) const { return number_first_ ? pieces.inputs[first_] : other(pieces); }

 private:
  struct Numbers {
    alignas(64) std::array<std::byte, kPieceBytes> piece;
  };

  const std::byte* other(const Pieces& pieces) const {
    return numbers_ ? numbers_->piece.data() : pieces.inputs[first_ + 1];
  }

  int first_;
  bool number_first_;
  std::shared_ptr<Numbers> numbers_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_binary(const Context& context, const NodeSpec& spec) {
  const auto* binary = spec.op.as<ops::Binary>();
  const ops::BinaryWithNumber op =
      binary != nullptr ? ops::BinaryWithNumber{binary->arithmetic, 0} : *spec.op.as<ops::BinaryWithNumber>();
  const DType dtype = widened(spec.inputs[0].dtype);
  const Pair pair(context, spec, 0, dtype, op.number, op.number_first);
  return elementwise_kernel(context, spec, [=, kernels = context.isa->elementwise](const Pieces& pieces) {
    if (dtype == DType::f32) {
      kernels->combine(op.arithmetic, reinterpret_cast<const float*>(pair.a(pieces)),
                       reinterpret_cast<const float*>(pair.b(pieces)), pieces.results(), pieces.count);
    } else {
      kernels->combine_integers(op.arithmetic, dtype, pair.a(pieces), pair.b(pieces), pieces.outputs[0], pieces.count);
    }
  });
}

std::unique_ptr<Kernel> prepare_compare(const Context& context, const NodeSpec& spec) {
  const ops::Compare op = *spec.op.as<ops::Compare>();
  const DType dtype = widened(spec.inputs[0].dtype);
  const Pair pair(context, spec, 0, dtype, op.number, false);
  return elementwise_kernel(context, spec, [=, kernels = context.isa->elementwise](const Pieces& pieces) {
    kernels->compare(op.comparison, dtype, pair.a(pieces), pair.b(pieces), pieces.outputs[0], pieces.count);
  });
}

std::unique_ptr<Kernel> prepare_where(const Context& context, const NodeSpec& spec) {
  const ops::Where op = *spec.op.as<ops::Where>();
  const std::int64_t element_bytes = block_bytes(spec.outputs[0].dtype);
  const Pair pair(context, spec, 1, spec.outputs[0].dtype, op.number, op.number_first);
  const auto loop = [=, kernels = context.isa->elementwise](const Pieces& pieces) {
    kernels->where(element_bytes, pieces.inputs[0], pair.a(pieces), pair.b(pieces), pieces.outputs[0], pieces.count);
  };
  return elementwise_kernel(context, spec, loop, NarrowFloats::stored);
}

std::unique_ptr<Kernel> prepare_activate(const Context& context, const NodeSpec& spec) {
  const auto* gated = spec.op.as<ops::Gated>();
  const Activation activation = gated != nullptr ? gated->activation : spec.op.as<ops::Activate>()->activation;
  return elementwise_kernel(context, spec, [=, kernels = context.isa->elementwise](const Pieces& pieces) {
    kernels->activate(activation, pieces.floats(0), pieces.floats(1), pieces.results(), pieces.count);
  });
}

std::unique_ptr<Kernel> prepare_activate_backward(const Context& context, const NodeSpec& spec) {
  const Activation activation = spec.op.as<ops::ActivateBackward>()->activation;
  return elementwise_kernel(context, spec, [=, kernels = context.isa->elementwise](const Pieces& pieces) {
    const float* gradient = pieces.floats(1);
    if (const float* up = pieces.floats(2)) {
      kernels->activate(activation, pieces.floats(0), gradient, pieces.results(1), pieces.count);
      kernels->combine(ops::Arithmetic::multiply, gradient, up, pieces.results(), pieces.count);
      gradient = pieces.results();
    }
    kernels->activate_backward(activation, pieces.floats(0), gradient, pieces.results(), pieces.count);
  });
}

std::unique_ptr<Kernel> prepare_soft_cap(const Context& context, const NodeSpec& spec) {
  const ops::SoftCap op = *spec.op.as<ops::SoftCap>();
  return elementwise_kernel(context, spec, [=, kernels = context.isa->elementwise](const Pieces& pieces) {
    kernels->soft_cap(op.divides, op.inner, op.outer, pieces.floats(0), pieces.results(), pieces.count);
  });
}

std::unique_ptr<Kernel> prepare_unary(const Context& context, const NodeSpec& spec) {
  const ops::UnaryFunction function = spec.op.as<ops::Unary>()->function;
  return elementwise_kernel(context, spec, [=, kernels = context.isa->elementwise](const Pieces& pieces) {
    kernels->unary(function, pieces.floats(0), pieces.results(), pieces.count);
  });
}

std::unique_ptr<Kernel> prepare_unary_backward(const Context& context, const NodeSpec& spec) {
  const ops::UnaryFunction function = spec.op.as<ops::UnaryBackward>()->function;
  return elementwise_kernel(context, spec, [=, kernels = context.isa->elementwise](const Pieces& pieces) {
    kernels->unary_backward(function, pieces.floats(0), pieces.floats(1), pieces.results(), pieces.count);
  });
}

}  // namespace treadle::cpu_backend
