#pragma once

// Positions of tokens.

#include <cstdint>
#include <optional>
#include <vector>

#include "treadle/tensor.h"

namespace treadle {

// ---- Rotary position embedding ----
// Frequencies and positions make a table, once, which then turns the queries and keys of every layer:
//
//     const Tensor table = rope_table(positions, rope_frequencies(128, 10000));
//     const Tensor turned = rope(queries, table);

/// Spares the fast pairs from RopeOptions::factor. A pair that turns more than `beta_fast` times over the original
/// context keeps its frequency, one that turns less than `beta_slow` times is slowed in full, and the share that is
/// kept falls linearly with the pair's number in between. Give rope_table() yarn_magnitude() too.
struct Yarn {
  std::int64_t original_context = 4096;
  double beta_fast = 32;
  double beta_slow = 1;
  /// Multiplies the share that is kept.
  double blend = 1;
  /// Whether the ends of the ramp are rounded outwards to whole pairs.
  bool truncate = true;
};

struct RopeOptions {
  /// Divides the frequencies, which stretches the context by as much.
  double factor = 1;
  /// One for each pair, or none. Each divides its pair's frequency.
  std::vector<double> divisors = {};
  std::optional<Yarn> yarn = {};
  /// The pairs form so many equal runs, each with the frequencies of rotary_dims / runs channels: 2 for the rows and
  /// columns of a vision encoder. YaRN's ramp is that of the first run, and does not start again.
  std::int64_t runs = 1;
};

/// Radians per position: base^(-2 i / rotary_dims) for each pair i, changed as `options` say.
/// Throws ValueError if the channels do not form pairs and runs, or a base, factor or divisor is not positive.
std::vector<double> rope_frequencies(std::int64_t rotary_dims, double base, const RopeOptions& options = {});

/// 1 + ln(factor) / 10, by which YaRN lengthens queries and keys. Throws ValueError if `factor` is not positive.
float yarn_magnitude(double factor);

/// Shares the pairs out among several axes of position, such as time, height and width.
struct RopeSections {
  /// The most that each axis gets. They must add up to all the pairs, or more.
  std::vector<std::int64_t> pairs = {};
  /// If not, each axis gets consecutive pairs, as in Qwen2-VL. If so, they are dealt out in turn, as in Qwen3-VL, and
  /// the first axis takes the turns of one that has all of its own.
  bool interleaved = false;
};

/// f32 [..., 2, pairs]: `magnitude` times the cosines, then the sines, of position * frequency, taken in float64.
/// `positions` are i32, i64 or floats: [...], or [..., axes] if there are sections.
/// Throws ValueError if a frequency or the magnitude is not finite, or the sections leave out a pair.
Tensor rope_table(const Tensor& positions, std::vector<double> frequencies, float magnitude = 1.0F,
                  const RopeSections& sections = {});

enum class RopePairing : std::uint8_t {
  half,         ///< channel i turns with i + pairs, as in Hugging Face checkpoints
  interleaved,  ///< channel 2 i turns with 2 i + 1
};

/// Turns each pair (a, b) of the first 2 * pairs channels of float `x` [..., heads, head_dim] into
/// (a cos - b sin, a sin + b cos), in the type of `x`. The other channels pass through.
/// `table` is any float [..., 2, pairs] for all heads, or, with one axis more than `x`, [..., heads, 2, pairs].
/// Its outer axes broadcast to those of `x`, or else this throws ShapeError.
Tensor rope(const Tensor& x, const Tensor& table, RopePairing pairing = RopePairing::half);

/// The same, written over `x`, which is returned and may be a view, such as the queries and keys of a packed QKV.
/// It needs no temporary, unless a tape follows the table or that lies among the elements of `x`.
/// Throws ValueError if `x` is read-only or broadcast.
Tensor rope_in_place(const Tensor& x, const Tensor& table, RopePairing pairing = RopePairing::half);

// ---- Sinusoidal embedding ----

/// f32 [..., width] for i32, i64 or float `timesteps` [...]: the cosines, then the sines, of
/// timestep * max_period^(-i / half) for each i below half = width / 2, and then a zero if the width is odd.
/// Throws ValueError if the width is negative or `max_period` is not positive.
Tensor timestep_embedding(const Tensor& timesteps, std::int64_t width, double max_period = 10000);

}  // namespace treadle
