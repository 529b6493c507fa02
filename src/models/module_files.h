#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/json.h"
#include "models/checkpoint.h"

namespace treadle {

/// The small files beside a model's weights, by their paths in its folder. A GGUF file that treadle wrote keeps them
/// under the keys "sentence_transformers.PATH", so that one reader serves both.
class ModuleFiles {
 public:
  /// Whatever is read from a folder is also put in `copy`, unless that is null. Both must outlive this.
  explicit ModuleFiles(const Checkpoint& checkpoint, GgufMetadata* copy = nullptr)
      : checkpoint_(checkpoint), copy_(copy) {}

  std::optional<JsonValue> find(const std::string& path) const;

  /// Throws FileError if there is no such file.
  JsonValue read(const std::string& path) const;

  /// One of a module's weights, as f32. Throws FileError, or FormatError if it is absent or of another shape.
  Tensor weight(const std::string& module, const std::string& name, const Shape& shape, Device& device) const;

 private:
  const Checkpoint& checkpoint_;
  GgufMetadata* copy_;
};

/// "Dense" of "sentence_transformers.models.Dense". Empty for a class of another package.
std::string class_of(const JsonValue& setting, std::string_view package);

/// Throws UnsupportedError if the key is there and its JSON text is not `value`.
void allow_only(const JsonValue& json, std::string_view key, std::string_view value);

}  // namespace treadle
