#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/checkpoint.h"
#include "models/layer_devices.h"
#include "models/model.h"
#include "nn/feed_forward.h"

namespace treadle {

class WeightChange;

/// The type that a weight has once loaded. Vectors are f32. A float `requested` applies to every matrix; a block format
/// applies to float matrices but the exact ones, and falls back to q8_0 or the stored type if rows do not divide.
DType loaded_dtype(const StoredWeight& weight, std::optional<DType> requested);

/// The memory that a weight takes once loaded, or all the weights on one device.
std::int64_t loaded_bytes(const StoredWeight& weight, std::optional<DType> requested);
std::int64_t loaded_bytes(const Checkpoint& checkpoint, std::optional<DType> requested);

/// The same for a part of the model. A tied head that is apart from its embedding has a table of its own.
std::int64_t loaded_bytes(const Checkpoint& checkpoint, std::optional<DType> requested, LayerRange range);

/// Throws UnsupportedError unless weights can be converted to this type.
void check_weight_type(DType requested);

/// Loads a model onto its devices. The result does not refer to the files. `context`, by default the model's own, is
/// the longest sequence that it will be given, which chooses LongRoPE's factors.
std::unique_ptr<Model> load_model(const Checkpoint& checkpoint, const LayerDevices& devices,
                                  std::optional<DType> requested = {}, std::optional<std::int64_t> context = {});

/// Turns a checkpoint's tensors into layers. Modules go by their GGUF names, such as "blk.3.attn_q". Each
/// Projection and EmbeddingTable includes what the checkpoint's adapter adds to it.
class Weights {
 public:
  Weights(const Checkpoint& checkpoint, const LayerDevices& devices, std::optional<DType> requested)
      : checkpoint_(checkpoint), devices_(devices), requested_(requested) {}

  bool has(const std::string& module) const { return has_tensor(module + ".weight"); }
  bool has_tensor(const std::string& name) const { return checkpoint_.find(name) != nullptr; }

  /// By the name of the tensor itself: f32 if it is a vector, and otherwise packed.
  Tensor tensor(const std::string& name) const;
  /// The same for `count` indices along one axis.
  Tensor tensor_part(const std::string& name, int axis, std::int64_t first, std::int64_t count) const;

  EmbeddingTable embedding(const std::string& module) const;
  RmsNorm rms_norm(const std::string& module) const;
  LayerNorm layer_norm(const std::string& module) const;
  Projection linear(const std::string& module) const;

  /// If the module is being quantised, the size of each of its columns; otherwise no tensor. A channel that is always
  /// large meets small weights, and coarsens the rounding of its neighbours. Multiplying the input by these evens it
  /// out.
  Tensor input_balance(const std::string& module) const;
  /// For an input that has been multiplied by a balance, if there is one.
  Projection linear(const std::string& module, const Tensor& balance) const;

  /// A run of the outputs of a module that holds several linear layers.
  Projection linear_rows(const std::string& module, std::int64_t first, std::int64_t count) const;

  /// The output layer, which shares the embedding's table if the two are tied and lie on one device. It has no
  /// weight if the model was saved without one.
  Projection head(const EmbeddingTable& embedding) const;

 private:
  const StoredWeight& stored(const std::string& name) const;
  Device& device_of(const WeightSpec& spec) const;
  /// The file is not read for an AbsentDevice.
  Tensor source_of(const StoredWeight& weight) const;
  WeightChange change_of(const std::string& module) const;
  Tensor bias_of(const std::string& module) const;
  Tensor load(const StoredWeight& weight, const Tensor& source, Device& device) const;

  const Checkpoint& checkpoint_;
  const LayerDevices& devices_;
  std::optional<DType> requested_;
};

}  // namespace treadle
