#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "treadle/shape.h"

namespace treadle {

enum class WeightRole : std::uint8_t {
  token_embedding,
  /// Absent if it is tied to the token embedding.
  head,
  position_embedding,
  matrix,
  /// A gain or a bias.
  vector,
};

/// One weight of a model, and how each kind of file stores it.
struct WeightSpec {
  /// GGUF's name, such as "blk.3.attn_q.weight", which is also the one that models ask for.
  std::string name;
  /// Without the family's prefix.
  std::string hugging_face_name;
  WeightRole role = WeightRole::matrix;
  /// [out, in] for a matrix.
  Shape shape;
  /// Counts from 0, and is -1 outside the layers.
  std::int64_t layer = -1;
  /// Hugging Face stores it as [in, out].
  bool transposed = false;
  /// If not 0, its rows form this many heads, and GGUF interleaves the two halves of each.
  std::int64_t interleaved_heads = 0;
};

struct LinearForm {
  bool bias = false;
  bool transposed = false;
  std::int64_t interleaved_heads = 0;
};

/// Collects a model's weights. Each function takes a module's name in GGUF, then in Hugging Face.
class WeightList {
 public:
  /// Adds a token embedding and a head.
  void vocabulary(std::string_view hugging_face, const Shape& shape);
  void positions(std::string_view hugging_face, const Shape& shape);

  /// The modules that follow belong to this layer, of which Hugging Face calls the list `stack`.
  void start_layer(std::int64_t layer, std::string_view stack);

  void rms_norm(std::string_view gguf, std::string_view hugging_face, std::int64_t width);
  void layer_norm(std::string_view gguf, std::string_view hugging_face, std::int64_t width);
  void linear(std::string_view gguf, std::string_view hugging_face, const Shape& shape, const LinearForm& form = {});

  std::vector<WeightSpec> finish() && { return std::move(specs_); }

 private:
  WeightSpec& add(std::string_view gguf, std::string_view hugging_face, std::string_view part, WeightRole role,
                  const Shape& shape);

  std::vector<WeightSpec> specs_;
  std::int64_t layer_ = -1;
  std::string gguf_prefix_;
  std::string hugging_face_prefix_;
};

/// GGUF's name for a module of a layer, such as "blk.3.attn_q".
std::string layer_module(std::int64_t layer, std::string_view module);

}  // namespace treadle
