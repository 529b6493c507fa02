#pragma once

#include <string_view>

#include "models/checkpoint.h"
#include "models/recipe.h"

namespace treadle {

/// The metadata of a converted model. A GGUF file keeps its own. A folder's is made from its configuration, tokenizer,
/// chat templates and generation settings.
GgufMetadata converted_metadata(const Checkpoint& checkpoint, const Recipe& recipe, std::string_view name);

}  // namespace treadle
