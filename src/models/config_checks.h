#pragma once

// What the two readers of a configuration share.

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "models/family.h"

namespace treadle {

/// Sets the family's sizes from `find`, which gives the value of a key if the file has it. `spelling` chooses the keys.
void read_sizes(ModelConfig& config, std::string_view source, std::string_view SizeKey::* spelling,
                const std::function<std::optional<std::int64_t>(std::string_view)>& find);

/// Throws FormatError unless the values fit together.
void check_config(const ModelConfig& config, std::string_view source);

}  // namespace treadle
