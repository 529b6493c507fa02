// Constants, ranges and random draws.

#include "ops/create.h"

#include <utility>
#include <vector>

#include "backends/cpu/elementwise_kernel.h"
#include "backends/cpu/isa/elementwise.h"
#include "backends/cpu/rows.h"
#include "ops/elementwise_rules.h"

namespace treadle::cpu_backend {
namespace {

/// Calls write(destination, base, span) for each piece of one contiguous row.
template <class Write>
class Run final : public CpuKernel {
 public:
  Run(const Context& context, const Layout& layout, Write write)
      : CpuKernel(context), destination_(context, layout), write_(std::move(write)) {}

  void launch(const Launch& launch) const override {
    for_each_piece(context(), 1, destination_.width(), kPiece,
                   [&](Span span) { write_(destination_, launch.outputs[0].host(), span); });
  }

 private:
  Rows destination_;
  Write write_;
};

template <class Element>
Element* count_into(Element* out, const ops::Arange& range, Span span) {
  for (std::int64_t i = 0; i < span.count; ++i) {
    out[i] = static_cast<Element>(range.start + static_cast<double>(span.first + i) * range.step);
  }
  return out;
}

}  // namespace

std::unique_ptr<Kernel> prepare_fill(const Context& context, const NodeSpec& spec) {
  const auto loop =
      [kernels = context.isa->elementwise,
       element = ops::stored_number(spec.outputs[0].dtype, spec.op.as<ops::Fill>()->value)](const Pieces& pieces) {
        kernels->repeat(std::ssize(element), element.data(), pieces.outputs[0], pieces.count);
      };
  return elementwise_kernel(context, {spec.op, {}, spec.outputs}, loop, NarrowFloats::stored);
}

std::unique_ptr<Kernel> prepare_arange(const Context& context, const NodeSpec& spec) {
  const auto write = [range = *spec.op.as<ops::Arange>()](const Rows& destination, std::byte* base, Span span) {
    if (destination.layout().dtype == DType::i64) {
      count_into(reinterpret_cast<std::int64_t*>(base) + span.first, range, span);
    } else if (destination.layout().dtype == DType::i32) {
      count_into(reinterpret_cast<std::int32_t*>(base) + span.first, range, span);
    } else {
      FloatPiece buffer;
      destination.write(base, span, count_into(destination.target(base, span, buffer.data()), range, span));
    }
  };
  return std::make_unique<Run<decltype(write)>>(context, spec.outputs[0], write);
}

std::unique_ptr<Kernel> prepare_random(const Context& context, const NodeSpec& spec) {
  const ops::Random op = *spec.op.as<ops::Random>();
  const auto write = [=, kernels = context.isa->elementwise](const Rows& /*destination*/, std::byte* base, Span span) {
    kernels->random(op.distribution, op.seed, span.first, reinterpret_cast<float*>(base) + span.first, span.count);
  };
  return std::make_unique<Run<decltype(write)>>(context, spec.outputs[0], write);
}

}  // namespace treadle::cpu_backend
