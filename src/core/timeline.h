#pragma once

// A record of when each kernel ran, as a file in the Chrome trace format, which Perfetto opens.

#include <chrono>
#include <filesystem>
#include <string_view>

#include "core/node.h"

namespace treadle {

/// From now on, devices run kernel by kernel, wait after each, and note its time. Throws FileError if the file cannot
/// be written, and ValueError if a timeline is being kept already.
void start_timeline(const std::filesystem::path& path);

/// Stops, and gives the file its name. Does nothing if no timeline is being kept. Throws FileError.
void finish_timeline();

bool is_timeline_kept();

using TimelineClock = std::chrono::steady_clock;

/// Notes a kernel that started then and has just ended. The names are ASCII. Throws FileError.
void note_on_timeline(std::string_view device, std::string_view kernel, const NodeSpec& node,
                      TimelineClock::time_point start);

}  // namespace treadle
