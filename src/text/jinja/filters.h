#pragma once

#include <string_view>

#include "text/jinja/arguments.h"

namespace treadle::jinja {

/// What `value | name` calls, or null if there is no such filter.
const Builtin* find_filter(std::string_view name);

/// The same among the filters that work on lists and dicts.
const Builtin* find_sequence_filter(std::string_view name);

}  // namespace treadle::jinja
