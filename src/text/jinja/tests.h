#pragma once

#include <string_view>

#include "text/jinja/arguments.h"

namespace treadle::jinja {

/// What `value is name` calls, or null if there is no such test.
const Builtin* find_test(std::string_view name);

}  // namespace treadle::jinja
