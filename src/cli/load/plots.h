#pragma once

// Pictures of the requests that finished, as SVG documents.

#include <span>
#include <string>
#include <string_view>

#include "cli/load/statistics.h"

namespace treadle::cli::load {

/// A dot for each request: the time to its first token against the length of its prompt. `label` is valid UTF-8.
std::string first_token_plot(std::span<const Outcome> outcomes, std::string_view label);

/// Generated tokens per second, of all requests together, over the time of the test.
std::string token_rate_plot(std::span<const Outcome> outcomes, const Summary& summary, std::string_view label);

}  // namespace treadle::cli::load
