#pragma once

// The attributes of the ops that models use, as text: the fields of an op's struct in order, such as "{rms,1e-05}".

#include <string>
#include <string_view>

#include "conformance/nodes/case_reader.h"
#include "core/op.h"

namespace treadle::conformance {

bool can_spell(const Op& op);

/// "?" for any other op.
std::string spell_attributes(const Op& op);

/// Throws ValueError.
Op read_op(std::string_view name, CaseReader& reader);

/// Checks what an op's shape rule leaves to the function that applies it, and then that rule. Throws as that does.
void require_fit(const Op& op, Layouts inputs);

}  // namespace treadle::conformance
