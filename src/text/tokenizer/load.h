#pragma once

#include <filesystem>
#include <optional>

#include "text/tokenizer/tokenizer.h"

namespace treadle {

class GgufFile;

// Both throw FormatError for a damaged tokenizer, and UnsupportedError, naming the part, for one that they cannot run.

/// The tokenizer of a Hugging Face folder, or nothing if the folder has neither tokenizer.json nor vocab.txt.
std::optional<Tokenizer> load_tokenizer(const std::filesystem::path& folder);

/// The tokenizer in a GGUF file's metadata, or nothing if it has none. It keeps no reference to the file.
std::optional<Tokenizer> load_tokenizer(const GgufFile& file);

}  // namespace treadle
