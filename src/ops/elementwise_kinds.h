#pragma once

// The options of the elementwise ops, apart from their definitions so that inner loops need include no more.

#include <cstdint>

namespace treadle::ops {

enum class Arithmetic : std::uint8_t { add, subtract, multiply, divide, maximum, minimum };

enum class Comparison : std::uint8_t { equal, not_equal, less, less_equal, greater, greater_equal };

/// A function of a float, with the numbers that it takes.
struct UnaryFunction {
  enum class Kind : std::uint8_t {
    abs,
    sign,
    square,
    sqrt,
    rsqrt,
    exp,
    log,
    sin,
    cos,
    floor,
    ceil,
    round,
    pow,         ///< x^a
    leaky_relu,  ///< with slope a
    clamp,       ///< to [a, b]
    scale,       ///< x a + b, with the product rounded
  };

  Kind kind;
  float a = 0;
  float b = 0;
};

enum class Distribution : std::uint8_t { uniform, normal };

}  // namespace treadle::ops
