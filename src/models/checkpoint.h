#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "io/gguf.h"
#include "models/config.h"
#include "models/weight_list.h"

namespace treadle {

class Adapter;

/// A weight that a model needs, and the tensors that hold it.
struct StoredWeight {
  WeightSpec spec;
  DType dtype = DType::f32;
  /// One, unless a folder holds the weight in parts.
  std::vector<const TensorInfo*> sources;
  /// If set, an adapter's tensor that serves in their place, as Checkpoint::tensor() gives it.
  Tensor replacement;

  const TensorInfo& info() const { return *sources.front(); }
  std::int64_t bytes() const;
};

/// A model's files, opened and checked but not loaded: every weight is there with its right shape, and nothing else is.
///
/// One rule ties embeddings in every family. If `tie_word_embeddings` is false, both tables must be stored. Otherwise
/// they are tied if only one is stored, or if the two are equal. Only a model that was not saved to predict
/// tokens may lack an untied head.
class Checkpoint {
 public:
  /// A Hugging Face folder or a GGUF file. Throws FileError, FormatError, LimitError or UnsupportedError.
  explicit Checkpoint(std::filesystem::path path);

  /// From now on, whatever loads or converts this checkpoint applies the adapter, which was made for it. Tied tables
  /// come apart if it changes either. Throws ValueError if there is one already.
  void adapt(std::shared_ptr<const Adapter> adapter);
  /// Null if there is none.
  const Adapter* adapter() const { return adapter_.get(); }

  const std::filesystem::path& path() const { return path_; }
  const ModelConfig& config() const { return config_; }

  /// Null for a Hugging Face folder.
  const GgufFile* gguf() const { return gguf_.get(); }

  /// In the family's order, with no head if that is tied.
  std::span<const StoredWeight> weights() const { return weights_; }

  /// Whether the model predicts tokens, and whether it does so with its embedding's table.
  bool has_head() const { return has_head_; }
  bool is_tied() const { return has_head_ && find("output.weight") == nullptr; }

  /// By GGUF's name. Null if there is none.
  const StoredWeight* find(std::string_view name) const;

  /// With the spec's shape, and in the order of this kind of file. It is a view of the mapped file where it can be.
  Tensor tensor(const StoredWeight& weight) const;

  /// Has `observer` called before each such reading, which is how a load is followed. Throwing from it stops the load.
  void observe_reads(std::function<void(const StoredWeight&)> observer) { observer_ = std::move(observer); }

  /// tensor() in GGUF's order.
  Tensor gguf_tensor(const StoredWeight& weight) const;

  /// Whether that is just the bytes of the weight's sources, one after another.
  bool is_stored_as_in_gguf(const StoredWeight& weight) const;

 private:
  /// What config.json says of the head.
  enum class HeadRule : std::uint8_t { may_tie, needed, optional };

  static HeadRule head_rule(const JsonValue& json, const std::filesystem::path& folder);
  const TensorInfo* locate(const std::string& name) const;
  void bind_weights(HeadRule head);
  void bind(StoredWeight& weight, const TensorInfo* info, const SourceTensor& wanted) const;
  void refuse_unused_tensors() const;
  void drop_head_if_copy();
  void untie();

  std::filesystem::path path_;
  std::shared_ptr<const GgufFile> gguf_;
  std::shared_ptr<const TensorFile> tensors_;
  std::shared_ptr<const Adapter> adapter_;
  ModelConfig config_;
  std::vector<StoredWeight> weights_;
  bool has_head_ = false;
  std::function<void(const StoredWeight&)> observer_;
};

/// What a folder may put before a tensor's name.
std::vector<std::string> prefixes_of(const Family& family);

/// Whether a folder's tensor means nothing, or is of a tower that is not run.
bool is_ignored(std::string_view name, const Family& family);

/// A weight, from its sources in a folder, joined.
Tensor from_folder(const WeightSpec& spec, Tensor stored);

/// Gives back the memory of the mapped file behind a view that has been read. It can still be read again.
void release_pages(const Tensor& view);
void release_pages(const StoredWeight& weight);

}  // namespace treadle
