#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "cli/load/statistics.h"

namespace treadle::cli::load {

std::string text_report(const Summary& summary, std::uint64_t seed);

/// The same figures as one object, with a record of each request. docs/load-test.md lists its fields.
std::string json_report(const Summary& summary, std::uint64_t seed, std::span<const Outcome> outcomes);

}  // namespace treadle::cli::load
