#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "io/tensor_file.h"

namespace treadle {

inline constexpr const char* kSafetensorsName = "model.safetensors";
inline constexpr const char* kSafetensorsIndexName = "model.safetensors.index.json";

/// The two files of an adapter in PEFT's format.
inline constexpr const char* kAdapterConfigName = "adapter_config.json";
inline constexpr const char* kAdapterTensorsName = "adapter_model.safetensors";

/// Opens a .safetensors file, the .index.json of a sharded one, or a folder that holds either under its usual name.
/// Throws FileError, FormatError or LimitError.
TensorFile open_safetensors(const std::filesystem::path& path);

/// The distinct files that an index names, relative to its folder. Throws FormatError if one would leave that folder.
std::vector<std::string> safetensors_shard_names(const std::filesystem::path& index);

}  // namespace treadle
