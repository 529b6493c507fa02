#pragma once

#include "text/jinja/value.h"

// Looking inside a value. What is not there is undefined; looking inside an undefined value is a ValueError.

namespace treadle::jinja {

/// `value.name`: a method or an attribute, or else an item.
Value get_attribute(const Value& value, const Text& name);

/// `value[key]`: an item, or else a method or an attribute.
Value get_item(const Value& value, const Value& key);

/// `value[start:stop:step]`, where none stands for a part left out.
Value get_slice(const Value& value, const Value& start, const Value& stop, const Value& step);

/// A bound of a forward slice of `length` items as an index from 0 to `length`, or `fallback` if it is none.
std::size_t slice_bound(const Value& bound, std::size_t length, std::size_t fallback);

}  // namespace treadle::jinja
