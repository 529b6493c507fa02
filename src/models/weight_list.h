#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "treadle/tensor.h"

namespace treadle {

enum class WeightRole : std::uint8_t {
  token_embedding,
  /// Absent if it is tied to the token embedding.
  head,
  /// [out, in], or a stack of them.
  matrix,
  /// A matrix that is never quantised, such as a table of positions or a router.
  exact_matrix,
  /// A gain, a bias or any other small tensor, of any rank. It is loaded as f32 and not packed.
  vector,
};

/// What transformers does with a weight, which decides whether and how an adapter can change it.
enum class ModuleKind : std::uint8_t { linear, embedding, head, router, other };

/// The places of the weights that belong to no layer.
inline constexpr std::int64_t kBeforeLayers = -2;
inline constexpr std::int64_t kAfterLayers = -1;

struct SourceTensor {
  /// Without the family's prefix.
  std::string name;
  Shape shape;
};

/// One weight of a model. GGUF holds it as one tensor. From a Hugging Face folder it is made in three steps: the
/// sources are joined along their first axis, pass through `from_hugging_face`, and are reshaped to `shape`.
struct WeightSpec {
  /// Takes a tensor on the CPU, which is f32 for a vector and otherwise of the stored type. Returns the same type.
  using Transform = std::function<Tensor(const Tensor&)>;

  /// GGUF's name, such as "blk.3.attn_q.weight", which is also the one that models ask for.
  std::string name;
  WeightRole role = WeightRole::matrix;
  Shape shape;
  /// Counts from 0, or is kBeforeLayers or kAfterLayers. A layer past the model's last is converted, but not loaded.
  std::int64_t layer = kAfterLayers;

  /// Follows from the role and the rank, unless the family says otherwise.
  ModuleKind module = ModuleKind::other;
  /// Several weights may be cut from one source.
  std::vector<SourceTensor> sources;
  Transform from_hugging_face;
  /// A further step for `convert` alone, where GGUF has another order and the model can run in either.
  Transform to_gguf;

  /// What those two do to a matrix, which an adapter must follow: they move whole rows or whole columns, of any length,
  /// or else transpose it.
  enum class Moves : std::uint8_t { rows, columns, axes };
  Moves moves = Moves::rows;
  /// If only GGUF has this matrix, the names of the weights whose rows it holds, in turn.
  std::vector<std::string> joins;
};

struct LinearForm {
  bool bias = false;
  /// Hugging Face stores it as [in, out].
  bool transposed = false;
  /// If not 0, its rows form this many heads, and GGUF interleaves the two halves of each.
  std::int64_t interleaved_heads = 0;
  /// Hugging Face may read the weight without calling its module.
  bool bypassed = false;
};

/// Collects a model's weights. Each function takes a name in GGUF, then in Hugging Face. A WeightSpec that is returned
/// may be changed until the next is added.
class WeightList {
 public:
  /// Whether the file has a tensor, given both of its whole names.
  using Probe = std::function<bool(const std::string& gguf, const std::string& hugging_face)>;

  explicit WeightList(Probe probe = {}) : probe_(std::move(probe)) {}

  /// The names that follow start with these prefixes, and their weights lie with this layer.
  void start_group(std::int64_t layer, std::string gguf_prefix = "", std::string hugging_face_prefix = "");
  /// The same for "blk.N." and the Nth of what Hugging Face calls `stack`.
  void start_layer(std::int64_t layer, std::string_view stack);

  /// Whether the file that is being opened has this tensor, for one that is optional or has several forms. An empty
  /// name is in no file.
  bool stores(std::string_view gguf, std::string_view hugging_face) const;

  /// By the names of the tensor itself. The functions after it take those of a module, without ".weight".
  WeightSpec& tensor(std::string_view gguf, std::string_view hugging_face, WeightRole role, const Shape& shape);

  /// Adds a token embedding and a head.
  void vocabulary(std::string_view hugging_face, const Shape& shape);
  /// For a model with no head.
  WeightSpec& token_embedding(std::string_view hugging_face, const Shape& shape);
  WeightSpec& positions(std::string_view hugging_face, const Shape& shape);

  /// Hugging Face stores the gain less `offset`.
  void rms_norm(std::string_view gguf, std::string_view hugging_face, std::int64_t width, double offset = 0);
  void layer_norm(std::string_view gguf, std::string_view hugging_face, std::int64_t width);
  void linear(std::string_view gguf, std::string_view hugging_face, const Shape& shape, const LinearForm& form = {});

  /// A linear module that some GGUF files have in place of several, given by their GGUF names.
  void joined(std::string_view gguf, const std::vector<std::string_view>& parts, const Shape& shape);

  /// Matrices [count, out, in], which Hugging Face keeps apart as the modules "STACK.N.MODULE".
  void stacked(std::string_view gguf, std::string_view stack, std::string_view module, const Shape& shape);

  std::vector<WeightSpec> finish() && { return std::move(specs_); }

 private:
  WeightSpec& add(std::string_view gguf, std::string_view hugging_face, std::string_view part, WeightRole role,
                  const Shape& shape);

  Probe probe_;
  std::vector<WeightSpec> specs_;
  std::int64_t layer_ = kAfterLayers;
  std::string gguf_prefix_;
  std::string hugging_face_prefix_;
};

/// GGUF's name for a module of a layer, such as "blk.3.attn_q".
std::string layer_module(std::int64_t layer, std::string_view module);

}  // namespace treadle
