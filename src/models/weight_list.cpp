#include "models/weight_list.h"

#include <fmt/core.h>

namespace treadle {

std::string layer_module(std::int64_t layer, std::string_view module) {
  return fmt::format("blk.{}.{}", layer, module);
}

void WeightList::vocabulary(std::string_view hugging_face, const Shape& shape) {
  add("token_embd", hugging_face, "weight", WeightRole::token_embedding, shape);
  add("output", "lm_head", "weight", WeightRole::head, shape);
}

void WeightList::positions(std::string_view hugging_face, const Shape& shape) {
  add("position_embd", hugging_face, "weight", WeightRole::position_embedding, shape);
}

void WeightList::start_layer(std::int64_t layer, std::string_view stack) {
  layer_ = layer;
  gguf_prefix_ = layer_module(layer, "");
  hugging_face_prefix_ = fmt::format("{}.{}.", stack, layer);
}

void WeightList::rms_norm(std::string_view gguf, std::string_view hugging_face, std::int64_t width) {
  add(gguf, hugging_face, "weight", WeightRole::vector, {width});
}

void WeightList::layer_norm(std::string_view gguf, std::string_view hugging_face, std::int64_t width) {
  add(gguf, hugging_face, "weight", WeightRole::vector, {width});
  add(gguf, hugging_face, "bias", WeightRole::vector, {width});
}

void WeightList::linear(std::string_view gguf, std::string_view hugging_face, const Shape& shape,
                        const LinearForm& form) {
  WeightSpec& weight = add(gguf, hugging_face, "weight", WeightRole::matrix, shape);
  weight.transposed = form.transposed;
  weight.interleaved_heads = form.interleaved_heads;
  if (form.bias)
    add(gguf, hugging_face, "bias", WeightRole::vector, {shape[0]}).interleaved_heads = form.interleaved_heads;
}

WeightSpec& WeightList::add(std::string_view gguf, std::string_view hugging_face, std::string_view part,
                            WeightRole role, const Shape& shape) {
  specs_.push_back({.name = fmt::format("{}{}.{}", gguf_prefix_, gguf, part),
                    .hugging_face_name = fmt::format("{}{}.{}", hugging_face_prefix_, hugging_face, part),
                    .role = role,
                    .shape = shape,
                    .layer = layer_});
  return specs_.back();
}

}  // namespace treadle
