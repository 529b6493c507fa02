#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "io/gguf.h"
#include "models/config.h"
#include "models/weight_list.h"

namespace treadle {

/// A weight that a model needs, and the tensor that holds it.
struct StoredWeight {
  WeightSpec spec;
  DType dtype = DType::f32;
  const TensorInfo* info = nullptr;
};

/// A model's files, opened and checked but not loaded: every weight is there with its right shape, and nothing else is.
///
/// One rule ties embeddings in every family. If `tie_word_embeddings` is false, both tables must be stored. Otherwise
/// they are tied if only one is stored, or if the two are equal.
class Checkpoint {
 public:
  /// A Hugging Face folder or a GGUF file. Throws FileError, FormatError, LimitError or UnsupportedError.
  explicit Checkpoint(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  const ModelConfig& config() const { return config_; }

  /// Null for a Hugging Face folder.
  const GgufFile* gguf() const { return gguf_.get(); }

  /// In the family's order, with no head if that is tied.
  std::span<const StoredWeight> weights() const { return weights_; }

  /// By GGUF's name. Null if there is none.
  const StoredWeight* find(std::string_view name) const;

  /// A view of the mapped file with the spec's shape. Its rows are in the order that config().rope.pairing assumes.
  Tensor tensor(const StoredWeight& weight) const;

  /// The same with its rows in GGUF's order, which makes it a copy if they had to move.
  Tensor gguf_tensor(const StoredWeight& weight) const;

 private:
  const TensorInfo* locate(const WeightSpec& spec) const;
  void bind_weights(bool may_tie);
  void refuse_unused_tensors() const;
  void drop_head_if_copy();

  std::filesystem::path path_;
  std::shared_ptr<const GgufFile> gguf_;
  std::shared_ptr<const TensorFile> tensors_;
  ModelConfig config_;
  std::vector<StoredWeight> weights_;
};

/// Gives back the memory of the mapped file behind a view that has been read. It can still be read again.
void release_pages(const Tensor& view);

}  // namespace treadle
