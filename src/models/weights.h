#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/checkpoint.h"
#include "models/model.h"
#include "nn/feed_forward.h"

namespace treadle {

/// The type that a weight has once loaded. Vectors are f32. A float `requested` applies to every matrix; a block format
/// applies to float matrices but the position table, and falls back to q8_0 or the stored type if rows do not divide.
DType loaded_dtype(const StoredWeight& weight, std::optional<DType> requested);

/// The memory that all the weights take once loaded.
std::int64_t loaded_bytes(const Checkpoint& checkpoint, std::optional<DType> requested);

/// Throws UnsupportedError unless weights can be converted to this type.
void check_weight_type(DType requested);

/// Loads a model onto a device. The result does not refer to the files.
std::unique_ptr<Model> load_model(const Checkpoint& checkpoint, Device& device, std::optional<DType> requested = {});

/// Turns a checkpoint's tensors into layers. Modules go by their GGUF names, such as "blk.3.attn_q".
class Weights {
 public:
  Weights(const Checkpoint& checkpoint, Device& device, std::optional<DType> requested)
      : checkpoint_(checkpoint), device_(device), requested_(requested) {}

  bool has(const std::string& module) const { return checkpoint_.find(module + ".weight") != nullptr; }

  Embedding embedding(const std::string& module) const;
  RmsNorm rms_norm(const std::string& module) const;
  LayerNorm layer_norm(const std::string& module) const;
  Linear linear(const std::string& module) const { return linear_part(module, 0, 1); }

  /// One of `parts` equal runs of the outputs of a module that holds several linear layers.
  Linear linear_part(const std::string& module, std::int64_t part, std::int64_t parts) const;

  /// The output layer, which shares the embedding's table if the two are tied.
  Linear head(const Embedding& embedding) const { return has("output") ? linear("output") : Linear{embedding.table}; }

 private:
  Tensor load(const std::string& name, std::int64_t part = 0, std::int64_t parts = 1) const;

  const Checkpoint& checkpoint_;
  Device& device_;
  std::optional<DType> requested_;
};

}  // namespace treadle
