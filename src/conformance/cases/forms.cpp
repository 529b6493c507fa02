#include "conformance/cases/forms.h"

#include <fmt/core.h>

#include <array>
#include <cstring>
#include <limits>

#include "conformance/elements.h"

namespace treadle::conformance {
namespace {

Tensor any_bits(Random& random, const Shape& shape, DType dtype) {
  using Limits = std::numeric_limits<float>;
  constexpr std::array kSpecial = {
      0.0F, -0.0F, 1.0F, -1.0F, Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()};
  std::vector<std::byte> bytes(shape.count() * block_bytes(dtype));
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random.bits());
  for (std::size_t at = 0; dtype == DType::f32 && at < bytes.size(); at += sizeof(float)) {
    if (random.one_in(6)) std::memcpy(&bytes[at], &kSpecial.at(random.bits() % kSpecial.size()), sizeof(float));
  }
  return from_bytes(bytes, shape, dtype, reference());
}

}  // namespace

std::string Form::params() const {
  constexpr std::array kNames = {"bell", "positive", "few", "any"};
  return fmt::format("dtype={},shape={},view={},data={}", name(dtype), text(shape), name(view),
                     kNames.at(static_cast<std::size_t>(data)));
}

Tensor Form::operand(Random& random) const {
  if (data == Data::bell) return floats(random, shape, dtype, 2);
  if (data == Data::positive) return floats(random, shape, dtype, 0.54, 2.125);
  return data == Data::few ? integers(random, shape, -2, 2, dtype) : any_bits(random, shape, dtype);
}

Draw Form::draw(int operands) const {
  return [form = *this, operands](Random& random) {
    Operands drawn{viewed(form.operand(random), form.view)};
    while (std::ssize(drawn) < operands) drawn.emplace_back(form.operand(random));
    return drawn;
  };
}

std::vector<Form> few_forms(Data data) {
  return {{.data = data},
          {.shape = {4, 0}, .data = data},
          {.dtype = DType::f16, .view = View::stepped, .data = data},
          {.dtype = DType::bf16, .data = data}};
}

std::vector<Form> all_forms(Data data) {
  std::vector<Form> forms = few_forms(data);
  for (const View view : std::span(kViews).subspan(1)) forms.push_back({.view = view, .data = data});
  for (const Shape& shape : {Shape{}, Shape{16}, Shape{17, 1031}}) forms.push_back({.shape = shape, .data = data});
  forms.push_back({.shape = {2, 600}, .dtype = DType::f16, .view = View::splat, .data = data});
  return forms;
}

std::vector<Form> integer_forms(Data data) {
  std::vector<Form> forms;
  for (const DType dtype : {DType::i8, DType::i32, DType::i64}) {
    forms.push_back({.shape = {2, 531}, .dtype = dtype, .data = data});
    for (const View view : {View::transposed, View::splat}) {
      forms.push_back({.shape = {19, 31}, .dtype = dtype, .view = view, .data = data});
    }
  }
  return forms;
}

}  // namespace treadle::conformance
