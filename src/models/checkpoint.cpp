#include "models/checkpoint.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/mapped_file.h"
#include "core/tensor_data.h"
#include "formats/format.h"
#include "io/json.h"
#include "io/safetensors.h"
#include "models/adapter.h"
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

std::int64_t StoredWeight::bytes() const { return stored_bytes(dtype, spec.shape.count()); }

std::vector<std::string> prefixes_of(const Family& family) {
  std::vector<std::string> prefixes{std::string(family.tensor_prefix), ""};
  // Where the text model of several towers lies has changed over time.
  if (!family.multimodal_name.empty()) {
    prefixes.insert(prefixes.end(), {"model.language_model.", "language_model.model.", "language_model."});
  }
  return prefixes;
}

bool is_ignored(std::string_view name, const Family& family) {
  const auto ends_name = [&](std::string_view suffix) { return name.ends_with(suffix); };
  if (std::ranges::any_of(family.ignored_tensors, ends_name)) return true;
  if (name.starts_with(family.tensor_prefix)) name.remove_prefix(family.tensor_prefix.size());
  return std::ranges::any_of(family.ignored_towers, [&](std::string_view tower) { return name.starts_with(tower); });
}

Tensor from_folder(const WeightSpec& spec, Tensor stored) {
  if (spec.from_hugging_face) {
    stored = spec.from_hugging_face(spec.role == WeightRole::vector ? cast(stored, DType::f32) : stored);
  }
  return stored.shape() == spec.shape ? stored : reshape(stored, spec.shape);
}

void release_pages(const Tensor& view) {
  const TensorData& data = view.data();
  data.buffer->evict(data.offset, extent_bytes(data.layout));
}

void release_pages(const StoredWeight& weight) {
  for (const TensorInfo* source : weight.sources) source->file->evict(source->offset, source->bytes);
}

Checkpoint::Checkpoint(std::filesystem::path path) : path_(std::move(path)) {
  HeadRule head = HeadRule::may_tie;
  if (std::error_code unknown; std::filesystem::is_directory(path_, unknown)) {
    if (!std::filesystem::exists(path_ / "config.json", unknown)) {
      fail<FileError>("{} has no config.json. Name a Hugging Face model's folder, or a GGUF file", path_.string());
    }
    const JsonValue json = JsonValue::read(path_ / "config.json");
    config_ = read_config(json);
    head = head_rule(json, path_);
    tensors_ = std::make_shared<TensorFile>(open_safetensors(path_));
  } else {
    tensors_ = gguf_ = std::make_shared<GgufFile>(open_gguf(path_));
    config_ = read_config(*gguf_);
  }
  bind_weights(head);
  refuse_unused_tensors();
  if (head == HeadRule::may_tie) drop_head_if_copy();
}

void Checkpoint::adapt(std::shared_ptr<const Adapter> adapter) {
  if (adapter_) fail<ValueError>("{} has an adapter already", path_.string());
  if (is_tied() && (adapter->changes("token_embd.weight") || adapter->changes("output.weight"))) untie();
  for (StoredWeight& weight : weights_) {
    const auto found = adapter->replacements().find(weight.spec.name);
    if (found == adapter->replacements().end()) continue;
    weight.replacement = found->second;
    weight.dtype = found->second.dtype();
  }
  adapter_ = std::move(adapter);
}

void Checkpoint::untie() {
  const StoredWeight* embedding = find("token_embd.weight");
  StoredWeight head = *embedding;
  head.spec.name = "output.weight";
  head.spec.role = WeightRole::head;
  head.spec.layer = kAfterLayers;
  weights_.insert(weights_.begin() + (embedding - weights_.data()) + 1, std::move(head));
}

Checkpoint::HeadRule Checkpoint::head_rule(const JsonValue& json, const std::filesystem::path& folder) {
  if (json.get_or("tie_word_embeddings", text_settings(json).get_or("tie_word_embeddings", true))) {
    return HeadRule::may_tie;
  }
  // The list of modules marks a sentence-transformers model, and a class such as Qwen3Model one with no task.
  if (std::error_code unknown; std::filesystem::exists(folder / "modules.json", unknown)) return HeadRule::optional;
  const auto is_bare = [](const std::string& name) { return name.ends_with("Model") && !name.ends_with("HeadModel"); };
  const auto classes = json.get_or<std::vector<std::string>>("architectures", {});
  return std::ranges::any_of(classes, is_bare) ? HeadRule::optional : HeadRule::needed;
}

const StoredWeight* Checkpoint::find(std::string_view name) const {
  const auto found = std::find_if(weights_.begin(), weights_.end(),
                                  [&](const StoredWeight& weight) { return weight.spec.name == name; });
  return found == weights_.end() ? nullptr : &*found;
}

Tensor Checkpoint::tensor(const StoredWeight& weight) const {
  if (observer_) observer_(weight);
  if (weight.replacement) return weight.replacement;
  std::vector<Tensor> parts;
  for (const TensorInfo* source : weight.sources) parts.push_back(tensors_->tensor(source->name));
  if (gguf_) return parts.front();

  const Tensor whole = parts.size() == 1 ? parts.front() : concat(parts, 0);
  if (parts.size() > 1) release_pages(weight);
  return from_folder(weight.spec, whole);
}

Tensor Checkpoint::gguf_tensor(const StoredWeight& weight) const {
  return gguf_ || !weight.spec.to_gguf ? tensor(weight) : weight.spec.to_gguf(tensor(weight));
}

bool Checkpoint::is_stored_as_in_gguf(const StoredWeight& weight) const {
  return !weight.replacement && (gguf_ || !(weight.spec.from_hugging_face || weight.spec.to_gguf));
}

const TensorInfo* Checkpoint::locate(const std::string& name) const {
  if (gguf_) return tensors_->find(name);
  for (const std::string& prefix : prefixes_of(*config_.family)) {
    if (const TensorInfo* info = tensors_->find(prefix + name)) return info;
  }
  return nullptr;
}

void Checkpoint::bind_weights(HeadRule head) {
  WeightList list([&](const std::string& gguf, const std::string& hugging_face) {
    return locate(gguf_ ? gguf : hugging_face) != nullptr;
  });
  config_.family->list_weights(config_, list);
  for (WeightSpec& spec : std::move(list).finish()) {
    const std::vector<SourceTensor> sources = gguf_ ? std::vector{SourceTensor{spec.name, spec.shape}} : spec.sources;
    if (spec.role == WeightRole::head) {
      const bool is_stored = locate(sources.front().name) != nullptr;
      has_head_ = is_stored || head != HeadRule::optional;
      if (!is_stored && head != HeadRule::needed) continue;
    }
    StoredWeight& weight = weights_.emplace_back(StoredWeight{std::move(spec)});
    const bool may_be_head = weight.spec.role == WeightRole::token_embedding && head == HeadRule::may_tie && !gguf_;
    for (const SourceTensor& source : sources) {
      const TensorInfo* info = locate(source.name);
      // Of two tied tables, a writer may have kept either.
      bind(weight, info == nullptr && may_be_head ? locate("lm_head.weight") : info, source);
    }
  }
}

void Checkpoint::bind(StoredWeight& weight, const TensorInfo* info, const SourceTensor& wanted) const {
  if (info == nullptr) {
    const bool is_head = weight.spec.role == WeightRole::head;
    fail<FormatError>("{} has no tensor {}, which {} needs", tensors_->source(), wanted.name,
                      is_head ? "a model with tie_word_embeddings false" : "its configuration");
  }
  if (info->shape != wanted.shape) {
    fail<FormatError>("{}: tensor {} has the shape {}, but the configuration needs {}", tensors_->source(), info->name,
                      to_string(info->shape), to_string(wanted.shape));
  }
  const DType dtype = supported_dtype(*info);
  if (is_integer(dtype)) {
    fail<UnsupportedError>("{}: tensor {} holds integers ({}), where floats or a block format are needed",
                           tensors_->source(), info->name, info->type_name);
  }
  if (!weight.sources.empty() && dtype != weight.dtype) {
    fail<UnsupportedError>("{}: the tensors {} and {} form one weight, but differ in type", tensors_->source(),
                           weight.info().name, info->name);
  }
  weight.dtype = dtype;
  weight.sources.push_back(info);
}

void Checkpoint::refuse_unused_tensors() const {
  std::set<const TensorInfo*> used;
  for (const StoredWeight& weight : weights_) used.insert(weight.sources.begin(), weight.sources.end());
  if (gguf_) {
    for (const RopeTensor& divisors : rope_tensors(config_.rope)) used.insert(tensors_->find(divisors.name));
  }
  for (const TensorInfo& info : tensors_->tensors()) {
    if (used.contains(&info) || is_ignored(info.name, *config_.family)) continue;
    fail<UnsupportedError>("{} holds the tensor {:.200}, which has no place in a {} model of this configuration",
                           tensors_->source(), info.name, config_.family->name);
  }
}

void Checkpoint::drop_head_if_copy() {
  const StoredWeight* head = find("output.weight");
  if (head == nullptr) return;
  const StoredWeight& embedding = *find("token_embd.weight");
  if (head->sources == embedding.sources || same_bytes(tensor(*head), tensor(embedding))) {
    weights_.erase(weights_.begin() + (head - weights_.data()));
  }
}

}  // namespace treadle
