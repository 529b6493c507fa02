#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "treadle/ops/position.h"

namespace treadle {

class GgufKeyReader;
class GgufKeyWriter;
class JsonValue;
struct ModelConfig;

struct RopeConfig {
  /// The channels of each head that turn. 0 in a family that has no rotary embedding.
  std::int64_t dims = 0;
  double base = 10000;
  /// Linear scaling divides every frequency by this, and YaRN the slow ones.
  double factor = 1;
  std::optional<Yarn> yarn;
  /// Llama 3 and LongRoPE divide each frequency by a number of its own. May be empty.
  std::vector<float> divisors;
  /// LongRoPE's divisors for a context longer than `short_context`. Otherwise empty.
  std::vector<float> long_divisors;
  std::int64_t short_context = 0;
  /// YaRN and LongRoPE lengthen the queries and the keys by this.
  double magnitude = 1;
  /// Follows the order of the rows of the query and key weights, and so the kind of file.
  RopePairing pairing = RopePairing::half;

  /// Settles LongRoPE's choice for good. Changing it as a sequence grew would leave its cached keys wrong.
  void choose_divisors(std::int64_t context);

  /// Radians per position, for each pair.
  std::vector<double> frequencies() const;

  /// Throws FormatError unless it suits heads of this width.
  void check(std::int64_t head_dim, std::string_view source) const;
};

/// YaRN's usual magnitude for a scaling factor.
double yarn_lengthening(double factor, double strength = 1);

/// A list of divisors, which GGUF keeps as an f32 tensor.
struct RopeTensor {
  const char* name;
  std::vector<float> values;
};

std::vector<RopeTensor> rope_tensors(const RopeConfig& rope);

// These set or store ModelConfig::rope and ModelConfig::window_rope. They need the layers' states.
void read_rope(const JsonValue& json, ModelConfig& config);
void read_rope(GgufKeyReader& keys, ModelConfig& config);
void write_rope(const ModelConfig& config, GgufKeyWriter& keys);

}  // namespace treadle
