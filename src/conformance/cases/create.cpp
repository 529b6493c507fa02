#include "treadle/ops/create.h"

#include <fmt/core.h>

#include <functional>

#include "conformance/case.h"
#include "conformance/inputs.h"

namespace treadle::conformance {
namespace {

/// The only operand of these cases shows which device is meant.
Operands witness(Random& random) { return {integers(random, {1}, 0, 1)}; }

TensorFunction on_device(const std::function<Tensor(Device&)>& make) {
  return [=](std::span<const Tensor> in) { return as_list(make(in[0].device())); };
}

}  // namespace

void add_create_cases(Cases& cases) {
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16, DType::i8, DType::i32, DType::i64}) {
    for (const Shape& shape : {Shape{}, Shape{2, 0}, Shape{3, 201}}) {
      add_exact(cases, "full", fmt::format("dtype={},shape={},value=-300.7", name(dtype), text(shape)), witness,
                on_device([=](Device& device) { return full(shape, -300.7, dtype, device); }));
    }
    add_exact(cases, "arange", fmt::format("dtype={},start=100,stop=-101,step=-3", name(dtype)), witness,
              on_device([=](Device& device) { return arange(100, -101, -3, dtype, device); }));
  }
  add_exact(cases, "full", "dtype=f32,shape=[35,1031],value=0.1", witness,
            on_device([](Device& device) { return full({35, 1031}, 0.1, DType::f32, device); }));
  for (const double stop : {-1.0, 2000.0}) {
    add_exact(cases, "arange", fmt::format("dtype=f32,start=0.5,stop={},step=0.1", stop), witness,
              on_device([=](Device& device) { return arange(0.5, stop, 0.1, DType::f32, device); }));
  }

  const Shape model_sized = {512, 3072};
  constexpr std::uint64_t kSeed = 0x0123456789ABCDEF;
  for (const Shape& shape : {Shape{}, Shape{0}, Shape{3, 37}, Shape{17, 1031}, model_sized}) {
    const std::string params = "shape=" + text(shape);
    const TensorFunction uniform = on_device([=](Device& device) { return random_uniform(shape, kSeed, device); });
    const TensorFunction normal = on_device([=](Device& device) { return random_normal(shape, kSeed, device); });
    if (shape == model_sized) {
      add_timed(cases, "random_normal", params, witness, normal);
    } else {
      add_exact(cases, "random_uniform", params, witness, uniform);
      // A logarithm, its root, an angle, its sine and their product.
      add_rounded(cases, "random_normal", params, witness, normal, normal, 12);
    }
  }
}

}  // namespace treadle::conformance
