#pragma once

#include <span>

#include "backends/cpu/isa.h"

namespace treadle::cpu_backend {

/// The instruction sets that this build has, this CPU runs and that pass the self-test, best first. Never empty.
std::span<const Isa* const> usable_instruction_sets();

/// Whether a few small products and activations agree with `baseline`. This catches an emulator or hypervisor that
/// advertises instructions and gets them wrong.
bool passes_self_test(const Isa& isa, const Isa& baseline);

}  // namespace treadle::cpu_backend
