#pragma once

#include <cstdint>
#include <string>

#include "text/grammar/numbers.h"

namespace treadle::grammar {

/// The JSON text of a name or a constant. Each is kept once, so the addresses can be compared.
using Spelling = const std::string*;

/// A set of kinds of value.
using Types = std::uint8_t;
inline constexpr Types kNull = 1, kTrue = 2, kFalse = 4, kInteger = 8, kFraction = 16, kString = 32, kArray = 64,
                       kObject = 128, kNumber = kInteger | kFraction, kAnyType = 255;

/// What a schema says of a value, leaving aside the values inside it.
struct Shape {
  Types types = kAnyType;
  /// Set if the value is one number or string. Its interval or its length is then set too.
  Spelling constant = nullptr;
  Interval interval;
  Count length;
  Count items;

  /// What both allow.
  Shape operator&(const Shape& other) const {
    Shape both{static_cast<Types>(types & other.types), constant != nullptr ? constant : other.constant,
               interval & other.interval, length & other.length, items & other.items};
    // Numbers are told apart by their intervals, since 1 and 1.0 are equal.
    if (other.constant != nullptr && other.constant != both.constant) both.types &= ~kString;
    return both;
  }

  /// The types whose own limits leave some room.
  Types possible_types() const {
    return types & ~((interval.empty() ? kNumber : 0) | (length.empty() ? kString : 0) | (items.empty() ? kArray : 0));
  }
};

}  // namespace treadle::grammar
