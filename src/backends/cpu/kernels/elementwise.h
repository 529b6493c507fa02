#pragma once

// The loops of ElementwiseKernels that have files of their own.

#include <type_traits>

#include "backends/cpu/isa/elementwise.h"

namespace treadle::cpu_backend::TREADLE_ISA::elementwise {

std::remove_pointer_t<decltype(ElementwiseKernels::unary)> unary;
std::remove_pointer_t<decltype(ElementwiseKernels::unary_backward)> unary_backward;
std::remove_pointer_t<decltype(ElementwiseKernels::random)> random;
std::remove_pointer_t<decltype(ElementwiseKernels::combine_integers)> combine_integers;
std::remove_pointer_t<decltype(ElementwiseKernels::compare)> compare;
std::remove_pointer_t<decltype(ElementwiseKernels::where)> where;
std::remove_pointer_t<decltype(ElementwiseKernels::repeat)> repeat;

}  // namespace treadle::cpu_backend::TREADLE_ISA::elementwise
