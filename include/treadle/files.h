#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "treadle/tensor.h"

namespace treadle {

// Both loaders map the file and give read-only tensors on the CPU, which keep it open. It must not be cut short while
// they last. Both throw FileError, FormatError or LimitError, and UnsupportedError for a type that is not a DType.

/// The tensors of a .safetensors file, of the .index.json of a sharded one, or of a Hugging Face folder.
std::map<std::string, Tensor> load_safetensors(const std::filesystem::path& path);

/// The tensors of a GGUF file, or of all parts of a split one. Axes are in NumPy order, the reverse of the file's.
std::map<std::string, Tensor> load_gguf(const std::filesystem::path& path);

/// Writes a .safetensors file, which appears whole or not at all. The tensors may be any views on any devices, and may
/// have been loaded from the file that is replaced. Throws TypeError for a block format; ValueError for a traced value,
/// the name "__metadata__" or text that is not UTF-8; LimitError for a header of over 100 MB; and FileError.
void save_safetensors(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors,
                      const std::map<std::string, std::string>& metadata = {});

}  // namespace treadle
