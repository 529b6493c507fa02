#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "treadle/ops/elementwise.h"

namespace treadle::conformance {

inline constexpr std::array kActivations = {Activation::relu, Activation::silu, Activation::gelu,
                                            Activation::gelu_tanh};

inline std::string_view name(Activation activation) {
  constexpr std::array kNames = {"relu", "silu", "gelu", "gelu_tanh"};
  return kNames.at(static_cast<std::size_t>(activation));
}

}  // namespace treadle::conformance
