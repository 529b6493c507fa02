#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "base/heartbeat.h"
#include "base/progress.h"

namespace treadle {

/// What is needed of a Hugging Face repository. A GGUF file always comes whole.
enum class ModelFiles : std::uint8_t {
  without_weights,  ///< the configuration, the tokenizer and the chat template
  all,
  adapter,  ///< the two files of an adapter in PEFT's format
};

/// Turns a MODEL argument into a local file or folder that exists, downloading what the cache lacks.
///
/// `model` is a path, which always wins; `owner/name`, which gives a folder; or `owner/name:FILE.gguf`, which gives
/// that file, with the other parts of a split one beside it. `hf://` in front rules out a path.
/// Throws FileError, FormatError, NetworkError or ValueError.
std::filesystem::path resolve_model(std::string_view model, ModelFiles needed, const ProgressCallback& progress = {},
                                    const Heartbeat& heartbeat = {});

}  // namespace treadle
