#pragma once

#include <memory>
#include <string_view>

#include "backends/cpu/context.h"

namespace treadle::cpu_backend {

using Prepare = std::unique_ptr<Kernel>(const Context& context, const NodeSpec& spec);

/// The prepare step of the op with this name, or null.
Prepare* prepare_step_of(std::string_view op);

}  // namespace treadle::cpu_backend
