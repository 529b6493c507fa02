#pragma once

#include "text/jinja/value.h"

// Python's operators. Operands of the wrong types are a ValueError, and an integer past 64 bits is a LimitError.

namespace treadle::jinja {

Value add(const Value& left, const Value& right);
Value subtract(const Value& left, const Value& right);
Value multiply(const Value& left, const Value& right);
Value divide(const Value& left, const Value& right);
Value floor_divide(const Value& left, const Value& right);
/// With a string on the left, this formats.
Value modulo(const Value& left, const Value& right);
Value power(const Value& left, const Value& right);
Value negate(const Value& operand);

bool equal(const Value& left, const Value& right);
bool not_equal(const Value& left, const Value& right);
bool less(const Value& left, const Value& right);
bool less_or_equal(const Value& left, const Value& right);
bool greater(const Value& left, const Value& right);
bool greater_or_equal(const Value& left, const Value& right);
bool is_in(const Value& item, const Value& container);
bool is_not_in(const Value& item, const Value& container);

/// The indices of `keys` in the order of a stable sort.
MeteredVector<std::size_t> sorted_order(const Items& keys, bool descending = false);

}  // namespace treadle::jinja
