#pragma once

#include <vector>

#include "conformance/bounded.h"
#include "treadle/ops/position.h"

namespace treadle::conformance {

/// The positions are taken to be exact.
Bounded rope_table(const Bounded& positions, const std::vector<double>& frequencies, float magnitude,
                   const RopeSections& sections = {});

Bounded rope(const Bounded& x, const Bounded& table, RopePairing pairing);

}  // namespace treadle::conformance
