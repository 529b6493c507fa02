#include "models/checkpoint.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "base/fail.h"
#include "core/tensor_data.h"
#include "io/json.h"
#include "io/safetensors.h"
#include "models/family.h"

namespace treadle {
namespace {

/// Compares a few rows at a time, so that two large tables are never in memory at once.
bool same_bytes(const Tensor& a, const Tensor& b) {
  constexpr std::int64_t rows_at_once = 1024;
  if (a.dtype() != b.dtype()) return false;
  for (std::int64_t row = 0; row < a.size(0); row += rows_at_once) {
    const std::int64_t stop = std::min(row + rows_at_once, a.size(0));
    const Tensor left = slice(a, 0, row, stop);
    const Tensor right = slice(b, 0, row, stop);
    const std::int64_t bytes = extent_bytes(left.data().layout);
    if (std::memcmp(left.data().address().host(), right.data().address().host(), bytes) != 0) return false;
    release_pages(left);
    release_pages(right);
  }
  return true;
}

}  // namespace

void release_pages(const Tensor& view) {
  const TensorData& data = view.data();
  data.buffer->evict(data.offset, extent_bytes(data.layout));
}

Checkpoint::Checkpoint(std::filesystem::path path) : path_(std::move(path)) {
  bool may_tie = true;
  if (std::error_code unknown; std::filesystem::is_directory(path_, unknown)) {
    if (!std::filesystem::exists(path_ / "config.json", unknown)) {
      fail<FileError>("{} has no config.json. Name a Hugging Face model's folder, or a GGUF file", path_.string());
    }
    const JsonValue json = JsonValue::read(path_ / "config.json");
    config_ = read_config(json);
    may_tie = json.get_or("tie_word_embeddings", true);
    tensors_ = std::make_shared<TensorFile>(open_safetensors(path_));
  } else {
    tensors_ = gguf_ = std::make_shared<GgufFile>(open_gguf(path_));
    config_ = read_config(*gguf_);
  }
  bind_weights(may_tie);
  refuse_unused_tensors();
  if (may_tie) drop_head_if_copy();
}

const StoredWeight* Checkpoint::find(std::string_view name) const {
  const auto found = std::find_if(weights_.begin(), weights_.end(),
                                  [&](const StoredWeight& weight) { return weight.spec.name == name; });
  return found == weights_.end() ? nullptr : &*found;
}

Tensor Checkpoint::tensor(const StoredWeight& weight) const {
  const Tensor stored = tensors_->tensor(weight.info->name);
  return weight.spec.transposed && !gguf_ ? transpose(stored) : stored;
}

Tensor Checkpoint::gguf_tensor(const StoredWeight& weight) const {
  const WeightSpec& spec = weight.spec;
  if (gguf_ || spec.interleaved_heads == 0) return tensor(weight);
  const std::int64_t pairs = spec.shape[0] / spec.interleaved_heads / 2;
  const Tensor halves = reshape(tensor(weight), {spec.interleaved_heads, 2, pairs, -1});
  return reshape(transpose(halves, 1, 2), spec.shape);
}

const TensorInfo* Checkpoint::locate(const WeightSpec& spec) const {
  if (gguf_) return tensors_->find(spec.name);
  const TensorInfo* prefixed = tensors_->find(std::string(config_.family->tensor_prefix) + spec.hugging_face_name);
  return prefixed != nullptr ? prefixed : tensors_->find(spec.hugging_face_name);
}

void Checkpoint::bind_weights(bool may_tie) {
  WeightList list;
  config_.family->list_weights(config_, list);
  for (WeightSpec& spec : std::move(list).finish()) {
    const TensorInfo* info = locate(spec);
    if (info == nullptr && may_tie) {
      if (spec.role == WeightRole::head) continue;
      // Of two tied tables, a writer may have kept either.
      if (spec.role == WeightRole::token_embedding && !gguf_) info = tensors_->find("lm_head.weight");
    }
    if (info == nullptr) {
      fail<FormatError>("{} has no tensor {}, which {} needs", tensors_->source(),
                        gguf_ ? spec.name : spec.hugging_face_name,
                        spec.role == WeightRole::head ? "a model with tie_word_embeddings false" : "its configuration");
    }
    const Shape expected = spec.transposed && !gguf_ ? Shape{spec.shape[1], spec.shape[0]} : spec.shape;
    if (info->shape != expected) {
      fail<FormatError>("{}: tensor {} has the shape {}, but the configuration needs {}", tensors_->source(),
                        info->name, to_string(info->shape), to_string(expected));
    }
    const DType dtype = supported_dtype(*info);
    if (is_integer(dtype)) {
      fail<UnsupportedError>("{}: tensor {} holds integers ({}), where floats or a block format are needed",
                             tensors_->source(), info->name, info->type_name);
    }
    weights_.push_back({std::move(spec), dtype, info});
  }
}

void Checkpoint::refuse_unused_tensors() const {
  std::set<const TensorInfo*> used;
  for (const StoredWeight& weight : weights_) used.insert(weight.info);
  if (gguf_ && !config_.rope.divisors.empty()) used.insert(tensors_->find(kRopeDivisorsName));
  const std::vector<std::string_view>& ignored = config_.family->ignored_tensors;
  for (const TensorInfo& info : tensors_->tensors()) {
    const auto ends_name = [&](std::string_view suffix) { return info.name.ends_with(suffix); };
    if (used.contains(&info) || std::any_of(ignored.begin(), ignored.end(), ends_name)) continue;
    fail<UnsupportedError>("{} holds the tensor {:.200}, which has no place in a {} model of this configuration",
                           tensors_->source(), info.name, config_.family->name);
  }
}

void Checkpoint::drop_head_if_copy() {
  const StoredWeight* head = find("output.weight");
  const StoredWeight& embedding = *find("token_embd.weight");
  if (head != nullptr && (head->info == embedding.info || same_bytes(tensor(*head), tensor(embedding)))) {
    weights_.erase(weights_.begin() + (head - weights_.data()));
  }
}

}  // namespace treadle
