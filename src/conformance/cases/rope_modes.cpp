// RoPE from positions, in the five modes of ggml and with its names for the scalings. tests/live/test_rope.py reads the
// parameters back, to hold each case against ggml itself.

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "conformance/case.h"
#include "conformance/cases/rope_bounds.h"
#include "conformance/inputs.h"

namespace treadle::conformance {
namespace {

using Tensors = std::span<const Tensor>;

enum class Mode : std::uint8_t { interleaved, half, multi_axis, multi_axis_interleaved, vision };
using enum Mode;

constexpr std::array kModes = {interleaved, half, multi_axis, multi_axis_interleaved, vision};
constexpr std::array kModeNames = {"interleaved", "half", "multi_axis", "multi_axis_interleaved", "vision"};
constexpr std::int64_t kMaxPosition = 512;

struct Geometry {
  Mode mode;
  std::int64_t tokens;
  std::int64_t heads;
  std::int64_t head_dim;
  std::int64_t rotary_dims = head_dim;
};

struct Scaling {
  double freq_scale = 1;
  double yarn_ext_factor = 0;
  double attn_factor = 1;
};

constexpr Scaling kEveryScaling = {1.4245, 0.7465, 1.4245};

struct Setting {
  DType dtype;
  Geometry geometry;
  Scaling scaling;
  bool freq_factors = false;
  bool strided_input = false;
  bool in_place = false;
  std::int64_t batch = 1;
  /// If there are none, the mode's own.
  Shape sections = {};

  RopePairing pairing() const { return geometry.mode == interleaved ? RopePairing::interleaved : RopePairing::half; }
  Shape shape() const { return {batch, geometry.tokens, geometry.heads, geometry.head_dim}; }
};

std::string decimal(double value) { return fmt::format("{}{}", value, value == std::floor(value) ? ".0" : ""); }

std::string params(const Setting& s) {
  const Geometry& g = s.geometry;
  return fmt::format(
      "dtype={},batch={},tokens={},heads={},head_dim={},rotary_dims={},mode={},max_position={},freq_scale={},"
      "yarn_ext_factor={},attn_factor={},freq_factors={:d},strided_input={:d},in_place={:d}{}",
      name(s.dtype), s.batch, g.tokens, g.heads, g.head_dim, g.rotary_dims,
      kModeNames.at(static_cast<std::size_t>(g.mode)), kMaxPosition, decimal(s.scaling.freq_scale),
      decimal(s.scaling.yarn_ext_factor), decimal(s.scaling.attn_factor), s.freq_factors, s.strided_input, s.in_place,
      s.sections.rank() > 0 ? ",sections=" + text(s.sections) : "");
}

RopeSections sections_of(const Setting& s) {
  const Geometry& g = s.geometry;
  if (g.mode == interleaved || g.mode == half) return {};
  if (g.mode == vision) return {std::vector(2, g.rotary_dims / 4)};
  const std::vector<std::int64_t> given(s.sections.begin(), s.sections.end());
  return {given.empty() ? std::vector(3, g.rotary_dims / 3) : given, g.mode == multi_axis_interleaved};
}

std::vector<double> frequencies_of(const Setting& s) {
  RopeOptions options{.factor = 1 / s.scaling.freq_scale, .runs = s.geometry.mode == vision ? 2 : 1};
  if (s.scaling.yarn_ext_factor != 0) options.yarn = Yarn{.blend = s.scaling.yarn_ext_factor};
  for (int pair = 0; s.freq_factors && pair < s.geometry.rotary_dims / 2; ++pair) {
    options.divisors.push_back(1 + std::cos(pair) / 10);
  }
  return rope_frequencies(s.geometry.rotary_dims, 10000, options);
}

float magnitude_of(const Scaling& scaling) {
  const float yarn = scaling.yarn_ext_factor != 0 ? yarn_magnitude(1 / scaling.freq_scale) : 1.0F;
  return static_cast<float>(scaling.attn_factor * yarn);
}

/// x and the positions, which the whole batch shares.
Operands draw(Random& random, const Setting& s) {
  Shape positions = {s.geometry.tokens};
  if (const RopeSections sections = sections_of(s); !sections.pairs.empty()) {
    positions.push_back(std::ssize(sections.pairs));
  }
  return {viewed(floats(random, s.shape(), s.dtype), s.strided_input ? View::padded : View::dense),
          integers(random, positions, 0, kMaxPosition - 1)};
}

TensorFunction function_of(const Setting& s) {
  return [s](Tensors in) {
    const Tensor table = rope_table(in[1], frequencies_of(s), magnitude_of(s.scaling), sections_of(s));
    if (!s.in_place) return as_list(rope(in[0], table, s.pairing()));
    rope_in_place(in[0], table, s.pairing());
    return as_list(in[0]);
  };
}

/// Input `turned`, turned one way (1) or the other (-1).
Oracle oracle_of(const Setting& s, std::size_t turned, double direction) {
  return [=](std::span<const Bounded> in) {
    std::vector<double> frequencies = frequencies_of(s);
    for (double& frequency : frequencies) frequency *= direction;
    const Bounded table = rope_table(in[1], frequencies, magnitude_of(s.scaling), sections_of(s));
    return as_list(rope(in[turned], table, s.pairing()));
  };
}

void add_forward(Cases& cases, const Setting& s) {
  cases.push_back(
      {"rope", params(s), [s](Random& random) { return draw(random, s); }, function_of(s), {oracle_of(s, 0, 1)}});
}

void add_backward(Cases& cases, const Setting& s) {
  const auto with_gradient = [s](Random& random) {
    Operands operands = draw(random, s);
    operands.push_back(draw(random, s).front());
    return operands;
  };
  cases.push_back({"rope_backward", params(s), with_gradient, backward(function_of(s)), {oracle_of(s, 2, -1)}});
}

/// Those of well-known models, and a long, narrow one for each pairing and for the dealt axes.
std::vector<Geometry> every_geometry() {
  std::vector<Geometry> all;
  for (const std::int64_t heads : {32, 40, 52, 64}) all.push_back({interleaved, 2, heads, 128});
  all.push_back({interleaved, 8192, 16, 16});
  for (const std::int64_t heads : {1, 71, 8}) all.push_back({half, 2, heads, 64});
  for (const Mode mode : {interleaved, half}) {
    all.insert(all.end(), {{mode, 2, 32, 80, 20}, {mode, 2, 32, 80, 32}, {mode, 4, 32, 80, 32}});
  }
  all.push_back({half, 8192, 16, 16});
  for (const Mode mode : {multi_axis, multi_axis_interleaved}) {
    all.insert(all.end(), {{mode, 2, 12, 128}, {mode, 2, 28, 128}, {mode, 2, 12, 128, 20}, {mode, 2, 28, 128, 32}});
  }
  all.push_back({vision, 2, 16, 80});
  all.push_back({multi_axis_interleaved, 2, 16, 128});
  all.push_back({multi_axis_interleaved, 8192, 16, 16});
  all.push_back({half, 2, 128, 64});
  return all;
}

void add_scaled(Cases& cases, const Scaling& scaling, bool is_plain) {
  const std::vector<Geometry> all = every_geometry();
  const std::vector<Geometry> two = {all.front(), all.back()};
  for (const DType dtype : {DType::f32, DType::f16}) {
    for (const bool freq_factors : {false, true}) {
      for (const bool strided : {false, true}) {
        for (const Geometry& geometry : is_plain&& dtype == DType::f32 ? all : two) {
          add_forward(cases, {dtype, geometry, scaling, freq_factors, strided});
        }
      }
    }
  }
}

void add_in_place(Cases& cases, DType dtype, Mode mode) {
  for (const bool freq_factors : {false, true}) {
    const Geometry geometry = {mode, 2, 32, 128};
    add_forward(cases, {dtype, geometry, kEveryScaling, freq_factors, false, true});
    for (const std::int64_t batch : {1, 3}) {
      add_forward(cases, {dtype, geometry, kEveryScaling, freq_factors, true, true, batch});
    }
  }
}

}  // namespace

void add_rope_mode_cases(Cases& cases) {
  for (const DType dtype : {DType::f32, DType::f16}) {
    for (const Mode mode : kModes) {
      add_backward(cases, {dtype, {mode, 3, 2, 80, mode == vision ? 80 : 36}, {}});
      add_backward(cases, {dtype, {mode, 5, 16, 128}, kEveryScaling, true, true, true, 2});
    }
  }

  for (int bits = 0; bits < 8; ++bits) {
    Scaling scaling;
    if ((bits & 4) != 0) scaling.freq_scale = kEveryScaling.freq_scale;
    if ((bits & 2) != 0) scaling.yarn_ext_factor = kEveryScaling.yarn_ext_factor;
    if ((bits & 1) != 0) scaling.attn_factor = kEveryScaling.attn_factor;
    add_scaled(cases, scaling, bits == 0);
  }
  for (const DType dtype : {DType::f32, DType::f16}) {
    for (const Mode mode : kModes) add_in_place(cases, dtype, mode);
  }

  // Equal thirds of the channels hold all the pairs in two sections. These reach the third axis.
  for (const DType dtype : {DType::f32, DType::f16}) {
    for (const Mode mode : {multi_axis, multi_axis_interleaved}) {
      for (const Shape& sections : {Shape{16, 24, 24}, Shape{24, 20, 20}}) {
        add_forward(cases, {dtype, {mode, 7, 4, 128}, {}, false, false, false, 1, sections});
        add_forward(cases, {dtype, {mode, 7, 4, 160, 128}, kEveryScaling, true, true, true, 2, sections});
      }
    }
  }
}

}  // namespace treadle::conformance
