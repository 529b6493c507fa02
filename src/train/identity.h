#pragma once

// What decides the result of a run, so that a checkpoint is resumed only by the run that it belongs to.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "models/adapter.h"
#include "train/example.h"

namespace treadle::train {

struct Setting {
  /// As the user knows it: an option, or the words for something that is known by its digest.
  std::string name;
  std::string value;
};

using Identity = std::vector<Setting>;

// These go by content, so files may move. That of a model reads all of its weights.
std::string digest_of(const Checkpoint& checkpoint);
std::string digest_of(const Adapter& adapter);
std::string digest_of(std::span<const Example> examples);

/// The first difference, in words, if there is any.
std::optional<std::string> find_difference(const Identity& saved, const Identity& given);

}  // namespace treadle::train
