#include "models/weight_list.h"

#include <fmt/core.h>

#include "treadle/ops/elementwise.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace {

WeightSpec::Transform interleave_halves(std::int64_t heads) {
  if (heads == 0) return {};
  return [heads](const Tensor& rows) {
    const Tensor halves = reshape(rows, {heads, 2, rows.size(0) / heads / 2, -1});
    return reshape(transpose(halves, 1, 2), rows.shape());
  };
}

ModuleKind usual_kind(WeightRole role, const Shape& shape) {
  if (role == WeightRole::token_embedding) return ModuleKind::embedding;
  if (role == WeightRole::head) return ModuleKind::head;
  return role != WeightRole::vector && shape.rank() == 2 ? ModuleKind::linear : ModuleKind::other;
}

}  // namespace

std::string layer_module(std::int64_t layer, std::string_view module) {
  return fmt::format("blk.{}.{}", layer, module);
}

void WeightList::start_group(std::int64_t layer, std::string gguf_prefix, std::string hugging_face_prefix) {
  layer_ = layer;
  gguf_prefix_ = std::move(gguf_prefix);
  hugging_face_prefix_ = std::move(hugging_face_prefix);
}

void WeightList::start_layer(std::int64_t layer, std::string_view stack) {
  start_group(layer, layer_module(layer, ""), fmt::format("{}.{}.", stack, layer));
}

bool WeightList::stores(std::string_view gguf, std::string_view hugging_face) const {
  return probe_ && probe_(gguf_prefix_ + std::string(gguf), hugging_face_prefix_ + std::string(hugging_face));
}

WeightSpec& WeightList::tensor(std::string_view gguf, std::string_view hugging_face, WeightRole role,
                               const Shape& shape) {
  specs_.push_back({.name = gguf_prefix_ + std::string(gguf),
                    .role = role,
                    .shape = shape,
                    .layer = layer_,
                    .module = usual_kind(role, shape),
                    .sources = {{hugging_face_prefix_ + std::string(hugging_face), shape}}});
  return specs_.back();
}

void WeightList::vocabulary(std::string_view hugging_face, const Shape& shape) {
  token_embedding(hugging_face, shape);
  add("output", "lm_head", "weight", WeightRole::head, shape).layer = kAfterLayers;
}

WeightSpec& WeightList::token_embedding(std::string_view hugging_face, const Shape& shape) {
  WeightSpec& table = add("token_embd", hugging_face, "weight", WeightRole::token_embedding, shape);
  table.layer = kBeforeLayers;
  return table;
}

WeightSpec& WeightList::positions(std::string_view hugging_face, const Shape& shape) {
  WeightSpec& table = add("position_embd", hugging_face, "weight", WeightRole::exact_matrix, shape);
  table.module = ModuleKind::embedding;
  table.layer = kBeforeLayers;
  return table;
}

void WeightList::rms_norm(std::string_view gguf, std::string_view hugging_face, std::int64_t width, double offset) {
  WeightSpec& gain = add(gguf, hugging_face, "weight", WeightRole::vector, {width});
  if (offset != 0) gain.from_hugging_face = [offset](const Tensor& stored) { return stored + offset; };
}

void WeightList::layer_norm(std::string_view gguf, std::string_view hugging_face, std::int64_t width) {
  add(gguf, hugging_face, "weight", WeightRole::vector, {width});
  add(gguf, hugging_face, "bias", WeightRole::vector, {width});
}

void WeightList::linear(std::string_view gguf, std::string_view hugging_face, const Shape& shape,
                        const LinearForm& form) {
  WeightSpec& weight = add(gguf, hugging_face, "weight", WeightRole::matrix, shape);
  weight.to_gguf = interleave_halves(form.interleaved_heads);
  if (form.bypassed) weight.module = ModuleKind::other;
  if (form.transposed) {
    weight.moves = WeightSpec::Moves::axes;
    weight.sources.front().shape = {shape[1], shape[0]};
    weight.from_hugging_face = [](const Tensor& stored) { return transpose(stored); };
  }
  if (!form.bias) return;
  add(gguf, hugging_face, "bias", WeightRole::vector, {shape[0]}).to_gguf = interleave_halves(form.interleaved_heads);
}

void WeightList::joined(std::string_view gguf, const std::vector<std::string_view>& parts, const Shape& shape) {
  WeightSpec& weight = add(gguf, "", "weight", WeightRole::matrix, shape);
  for (const std::string_view part : parts) weight.joins.push_back(fmt::format("{}{}.weight", gguf_prefix_, part));
}

void WeightList::stacked(std::string_view gguf, std::string_view stack, std::string_view module, const Shape& shape) {
  WeightSpec& weight = add(gguf, stack, "weight", WeightRole::matrix, shape);
  weight.sources.clear();
  for (std::int64_t index = 0; index < shape[0]; ++index) {
    weight.sources.push_back(
        {fmt::format("{}{}.{}.{}.weight", hugging_face_prefix_, stack, index, module), {shape[1], shape[2]}});
  }
}

WeightSpec& WeightList::add(std::string_view gguf, std::string_view hugging_face, std::string_view part,
                            WeightRole role, const Shape& shape) {
  return tensor(fmt::format("{}.{}", gguf, part), fmt::format("{}.{}", hugging_face, part), role, shape);
}

}  // namespace treadle
