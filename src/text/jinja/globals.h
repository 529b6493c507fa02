#pragma once

#include <ctime>

#include "text/jinja/dict.h"
#include "text/jinja/objects.h"

namespace treadle::jinja {

/// The functions that every template can call, by name. They refer to `heap` and `now`.
Dict make_globals(Heap& heap, const std::tm& now);

}  // namespace treadle::jinja
