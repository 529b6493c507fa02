#pragma once

#include <array>
#include <string_view>

#include "ops/activation.h"

namespace treadle::conformance {

inline constexpr std::array kActivations = {Activation::relu,      Activation::silu,        Activation::gelu,
                                            Activation::gelu_tanh, Activation::gelu_quick,  Activation::relu_squared,
                                            Activation::elu,       Activation::hardsigmoid, Activation::hardswish,
                                            Activation::sigmoid,   Activation::tanh,        Activation::softplus};

inline std::string_view name(Activation activation) { return ops::activation_name(activation); }

}  // namespace treadle::conformance
