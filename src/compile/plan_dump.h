#pragma once

#include <string>

#include "compile/plan.h"

namespace treadle {

/// One line for each step: the op, its operands, its device, and the reason if it had to move there.
std::string to_text(const Plan& plan);

/// The same as a directed graph, with a colour for each device and a red border round each step that had to move.
std::string to_graphviz(const Plan& plan);

}  // namespace treadle
