#pragma once

#include "formats/scale_search.h"

// What the encoders of formats/table_blocks.h round to, for a device's encoders that must give the same blocks.

namespace treadle {

const Search& iq4_search();
const LevelTable& mxfp4_levels();

}  // namespace treadle
