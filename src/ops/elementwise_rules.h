#pragma once

// What the definitions of the elementwise ops have in common.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "core/op.h"

namespace treadle::ops {

/// One new result in the shape of the inputs, each element of which follows from those in the same place.
Signature elementwise_signature(DType dtype, Layouts inputs);

/// Floats or integers.
void require_unquantized(std::string_view op, std::string_view role, const Layout& operand);

/// With the type and shape of `model`.
void require_alike(std::string_view op, std::string_view role, const Layout& operand, const Layout& model);

/// Throws ValueError if `dtype` is an integer type and `number` is not exactly one of its values.
void require_number(std::string_view op, DType dtype, double number);

/// The bytes of one element, converted as by copy().
std::vector<std::byte> stored_number(DType dtype, double number);

/// A row of `x`, and as many copies of a number as it takes part beside `x`. A Value is a double, or for integers an
/// int64, which unlike a double holds them all.
template <class Value>
std::vector<Value> read_values(const HostView& x, std::int64_t row);

template <>
std::vector<double> read_values(const HostView& x, std::int64_t row);

template <>
std::vector<std::int64_t> read_values(const HostView& x, std::int64_t row);

template <class Value>
std::vector<Value> repeated_number(const HostView& x, double number) {
  return std::vector<Value>(x.width(), static_cast<Value>(is_float(x.dtype()) ? static_cast<float>(number) : number));
}

/// Floats are rounded, and integers wrap around.
void write_values(const HostView& x, std::int64_t row, std::span<const double> values);
void write_values(const HostView& x, std::int64_t row, std::span<const std::int64_t> values);

}  // namespace treadle::ops
