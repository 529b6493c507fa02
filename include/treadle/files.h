#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "treadle/tensor.h"

namespace treadle {

// Both functions map the file and give read-only tensors on the CPU, which keep it open. It must not be cut short while
// they last. Both throw FileError, FormatError or LimitError, and UnsupportedError for a type that is not a DType.

/// The tensors of a .safetensors file, of the .index.json of a sharded one, or of a Hugging Face folder.
std::map<std::string, Tensor> load_safetensors(const std::filesystem::path& path);

/// The tensors of a GGUF file, or of all parts of a split one. Axes are in NumPy order, the reverse of the file's.
std::map<std::string, Tensor> load_gguf(const std::filesystem::path& path);

}  // namespace treadle
