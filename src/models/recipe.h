#pragma once

// Which type each tensor of a converted model gets. The choices are those of llama-quantize with no importance matrix,
// so that a name such as "q4_k_m" means the same size and quality whichever program wrote the file.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "treadle/dtype.h"

namespace treadle {

class Checkpoint;

struct Recipe {
  /// The matrices that suffer most from rounding.
  enum class Module : std::uint8_t { attention_keys, attention_values, attention_output, feed_forward_down };

  enum class Layers : std::uint8_t {
    all,
    /// All, if four or more query heads share each head of values, which makes that matrix small.
    all_if_grouped,
    first_two,
    first_four,
    first_eighth,
    first_sixteenth,
    /// The first and the last eighth, and every third layer between.
    spread,
  };

  /// Gives a module more bits in some layers.
  struct Upgrade {
    Module module;
    Layers layers;
    DType dtype;
  };

  std::string_view name;
  /// The value of general.file_type.
  std::uint32_t file_type = 0;
  /// For a matrix of which nothing else is said.
  DType base = DType::f32;
  /// For the output layer, or the embedding that is tied to it.
  DType head = DType::f32;
  /// The first that applies counts.
  std::vector<Upgrade> upgrades;
  /// Every matrix gets `base`.
  bool pure = false;

  /// The type of each of `checkpoint.weights()`.
  std::vector<DType> choose(const Checkpoint& checkpoint) const;
};

/// By name, in either case. Throws ValueError, listing the names.
Recipe find_recipe(std::string_view name);

/// "f32, f16, ...".
std::string recipe_names();

/// `wanted` if rows of this length are whole blocks of it. Otherwise a type with smaller blocks and no fewer bits, or
/// f16 as the last resort.
DType fit_to_rows(DType wanted, std::int64_t row_length);

}  // namespace treadle
