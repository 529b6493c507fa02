#pragma once

// What stands around a model that embeds or ranks, as sentence-transformers describes it: how a text is prepared, how
// its hidden states are pooled, and the modules that follow.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "models/checkpoint.h"

namespace treadle {

enum class Pooling : std::uint8_t {
  mean,
  cls,  ///< the first token
  last,
  max,
  sum_over_root,  ///< the sum over the square root of the length
  weighted_mean,  ///< each token counts as much as its position, from 1
  none,           ///< every token's state, with no module after it
  rank,           ///< the first token, through the model's ranking head in place of the modules
};

struct ModuleList {
  /// Texts to put before an input, by name, and the one that is used unless another is asked for.
  std::map<std::string, std::string> prompts;
  std::string default_prompt;
  bool lower_case = false;
  /// The longest input, which may be less than the model's context.
  std::int64_t max_tokens = 0;

  /// The results of several are joined. Empty for Pooling::none, and never Pooling::rank.
  std::vector<Pooling> pooling;
  bool pools_prompt = true;

  /// Each takes and gives f32 [1, width] on the host.
  std::vector<std::function<Tensor(const Tensor&)>> modules;
  /// The width of the result.
  std::int64_t dimensions = 0;
};

/// From a folder's modules.json and the files that it names, or from a GGUF file. With no list, an encoder is pooled by
/// the mean and a decoder by its last token. `pooling` takes the place of the model's own. Throws FileError,
/// FormatError, and UnsupportedError for a module or a setting that is not implemented.
ModuleList read_module_list(const Checkpoint& checkpoint, std::optional<Pooling> pooling = {}, Device& host = cpu());

/// Whether it has a module list, or GGUF's key for a pooling, as a decoder that was trained to embed does.
bool says_how_to_pool(const Checkpoint& checkpoint);

/// Keeps what a folder says of all this in the metadata of its GGUF, with a warning if llama.cpp will not follow it.
void save_module_list(const Checkpoint& folder, GgufMetadata& metadata);

}  // namespace treadle
