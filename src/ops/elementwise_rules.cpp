#include "ops/elementwise_rules.h"

#include <cmath>
#include <cstring>

#include "ops/checks.h"

namespace treadle::ops {
namespace {

template <class Integer>
std::vector<std::int64_t> widened(const std::vector<std::byte>& bytes) {
  std::vector<std::int64_t> values;
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Integer)) {
    Integer value = 0;
    std::memcpy(&value, &bytes[at], sizeof value);
    values.push_back(value);
  }
  return values;
}

}  // namespace

Signature elementwise_signature(DType dtype, Layouts inputs) {
  Signature signature{.results = {Result::fresh(dtype, inputs[0].shape)}};
  for (int input = 0; input < std::ssize(inputs); ++input) signature.row_wise.push_back(input);
  return signature;
}

void require_unquantized(std::string_view op, std::string_view role, const Layout& operand) {
  if (!is_quantized(operand.dtype)) return;
  fail<TypeError>("{}: {} is {}, not a float or an integer", op, role, name(operand.dtype));
}

void require_alike(std::string_view op, std::string_view role, const Layout& operand, const Layout& model) {
  require_dtype(op, role, operand, model.dtype);
  require_shape(op, role, operand, model.shape);
}

void require_number(std::string_view op, DType dtype, double number) {
  if (!is_integer(dtype)) return;
  const double bound = std::ldexp(1.0, static_cast<int>(8 * block_bytes(dtype) - 1));
  if (number != std::trunc(number) || number < -bound || number >= bound) {
    fail<ValueError>("{}: the number {} is not an {}; use a type that holds it", op, number, name(dtype));
  }
  if (std::abs(number) >= 0x1p53) {
    fail<ValueError>("{}: the number {} may have been rounded as a double; put it in a tensor", op, number);
  }
}

std::vector<std::byte> stored_number(DType dtype, double number) {
  std::vector<std::byte> bytes(block_bytes(dtype));
  // HostView narrows to i8 through an f32, which could round up to the next whole number.
  const double value = is_integer(dtype) ? std::trunc(number) : number;
  HostView(dense_layout(dtype, {1}), bytes.data()).write(0, {&value, 1});
  return bytes;
}

template <>
std::vector<double> read_values(const HostView& x, std::int64_t row) {
  return x.read(row);
}

template <>
std::vector<std::int64_t> read_values(const HostView& x, std::int64_t row) {
  const std::vector<std::byte> bytes = x.read_stored(row);
  if (x.dtype() == DType::i8) return widened<std::int8_t>(bytes);
  return x.dtype() == DType::i32 ? widened<std::int32_t>(bytes) : widened<std::int64_t>(bytes);
}

void write_values(const HostView& x, std::int64_t row, std::span<const double> values) { x.write(row, values); }

void write_values(const HostView& x, std::int64_t row, std::span<const std::int64_t> values) {
  // The low bytes come first.
  const auto size = static_cast<std::size_t>(block_bytes(x.dtype()));
  std::vector<std::byte> bytes(values.size() * size);
  for (std::size_t i = 0; i < values.size(); ++i) std::memcpy(&bytes[i * size], &values[i], size);
  x.write_stored(row, bytes);
}

}  // namespace treadle::ops
