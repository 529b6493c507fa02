#pragma once

#include <functional>
#include <vector>

#include "treadle/device.h"

namespace treadle::conformance {

/// The time of a call, with all the work that it gives `device`, in each of at least five samples, shortest first. They
/// take about `seconds` in all, after a warm-up of a quarter of that.
std::vector<double> time_calls(Device& device, const std::function<void()>& call, double seconds);

}  // namespace treadle::conformance
