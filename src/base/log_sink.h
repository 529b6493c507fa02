#pragma once

#include <functional>
#include <string_view>

#include "base/log.h"

namespace treadle {

/// It is never called on two threads at once, and must not log.
using LogSink = std::function<void(LogLevel, std::string_view)>;

/// Sends the messages of `least` and above to `sink`, in place of standard error. An empty one undoes that.
void set_log_sink(LogSink sink, LogLevel least);

}  // namespace treadle
