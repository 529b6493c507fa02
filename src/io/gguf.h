#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/gguf_metadata.h"
#include "io/tensor_file.h"

namespace treadle {

/// The tensors of all parts of a GGUF file, with the metadata of the first.
class GgufFile : public TensorFile {
 public:
  GgufFile(TensorFile tensors, GgufMetadata metadata)
      : TensorFile(std::move(tensors)), metadata_(std::move(metadata)) {}

  const GgufMetadata& metadata() const { return metadata_; }

 private:
  GgufMetadata metadata_;
};

/// Opens a file of version 2 or 3, or any part of a split one. Throws FileError, FormatError, LimitError or
/// UnsupportedError; if the file is of another kind, the message says which.
GgufFile open_gguf(const std::filesystem::path& path);

/// The names of all parts, given one such as "x-00002-of-00003.gguf". Any other name is its own only part.
std::vector<std::string> gguf_part_names(std::string_view name);

}  // namespace treadle
