#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/progress.h"
#include "models/checkpoint.h"
#include "models/recipe.h"

namespace treadle {

/// The conversion of a checkpoint to one GGUF file, with its adapter, if any, merged in f32. All is decided from the
/// headers, before anything is written.
class Conversion {
 public:
  struct Item {
    const StoredWeight* source = nullptr;
    /// What the recipe asks for, and what the length of the rows allows.
    DType wanted = DType::f32;
    DType dtype = DType::f32;
  };

  /// The checkpoint must outlive this. `name` is for a model that has none. Throws UnsupportedError for a setting or
  /// a tokenizer that GGUF cannot describe, and ValueError if `output` is one of the checkpoint's own files.
  Conversion(const Checkpoint& checkpoint, const Recipe& recipe, std::filesystem::path output, std::string_view name);

  const std::vector<Item>& items() const { return items_; }

  /// Holds a few rows in memory at a time. The file appears whole or not at all, and is the same for any number of
  /// threads. Throws ValueError, naming the tensor, for a weight that is not finite or too large for its new type.
  void write(Device& device, const ProgressCallback& progress = {}) const;

 private:
  const Checkpoint& checkpoint_;
  std::filesystem::path output_;
  GgufMetadata metadata_;
  std::vector<Item> items_;
};

}  // namespace treadle
