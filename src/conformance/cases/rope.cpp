#include <fmt/core.h>

#include <cmath>

#include "conformance/case.h"
#include "conformance/elements.h"
#include "conformance/inputs.h"
#include "core/tensor_data.h"
#include "treadle/ops/position.h"

namespace treadle::conformance {
namespace {

/// Frequencies are doubles so that the angle keeps its precision at any position; only its sine and cosine are rounded.
Bounded rope_table(const Bounded& positions, const std::vector<double>& frequencies, float magnitude) {
  const Tensor result = rope_table(positions.value, frequencies, magnitude);
  return rounded(result, std::vector<double>(result.count(), 4 * kRoundoff * std::abs(magnitude)));
}

/// A channel is the sum of two rounded products. One that passes through is exact.
Bounded rope(const Bounded& x, const Bounded& table, RopePairing pairing) {
  const Tensor result = rope(x.value, table.value, pairing);
  const std::vector<double> values = values_of(x.value);
  const std::vector<double> turns = values_of(table.value);
  const std::int64_t pairs = table.value.size(-1);
  const std::int64_t width = result.size(-1);
  const auto term = [&](std::int64_t channel, std::int64_t turn) {
    const double size = std::abs(values[channel]);
    return (x.error[channel] + 2 * kRoundoff * size) * std::abs(turns[turn]) + size * table.error[turn];
  };

  std::vector<double> error = x.error;
  for (std::int64_t head = 0; head * width < result.count(); ++head) {
    for (std::int64_t pair = 0; pair < pairs; ++pair) {
      const std::int64_t first = head * width + (pairing == RopePairing::half ? pair : 2 * pair);
      const std::int64_t second = first + (pairing == RopePairing::half ? pairs : 1);
      const std::int64_t cosine = head / result.size(-2) * 2 * pairs + pair;
      error[first] = term(first, cosine) + term(second, cosine + pairs);
      error[second] = term(second, cosine) + term(first, cosine + pairs);
    }
  }
  Bounded bounded = rounded(result, error);
  for (std::int64_t i = 0; i < result.count(); ++i) {
    if (i % width >= 2 * pairs) bounded.error[i] = x.error[i];
  }
  return bounded;
}

struct Table {
  Shape positions = {9};
  std::int64_t rotary_dims = 64;
  double base = 10000;
  float magnitude = 1;
  std::int64_t last_position = 4095;
  View view = View::dense;
};

void add_table(Cases& cases, const Table& p) {
  add(
      cases, "rope_table",
      fmt::format("positions={},rotary_dims={},base={},magnitude={},last_position={},view={}", text(p.positions),
                  p.rotary_dims, p.base, p.magnitude, p.last_position, name(p.view)),
      [=](Random& random) -> Operands { return {viewed(integers(random, p.positions, 0, p.last_position), p.view)}; },
      [=](auto in) { return rope_table(in[0], rope_frequencies(p.rotary_dims, p.base), p.magnitude); });
}

struct Turn {
  RopePairing pairing;
  Shape x = {5, 3, 38};
  std::int64_t pairs = x[-1] / 2;
  DType dtype = DType::f32;
  View x_view = View::dense;
  View table_view = View::dense;
};

const char* pairing_name(RopePairing pairing) { return pairing == RopePairing::half ? "half" : "interleaved"; }

void add_turn(Cases& cases, const Turn& p) {
  Shape table = p.x;
  table[-2] = 2;
  table[-1] = p.pairs;
  add(
      cases, "rope",
      fmt::format("pairing={},x={}{},pairs={},x_view={},table_view={}", pairing_name(p.pairing), name(p.dtype),
                  text(p.x), p.pairs, name(p.x_view), name(p.table_view)),
      [=](Random& random) -> Operands {
        return {viewed(floats(random, p.x, p.dtype), p.x_view), viewed(floats(random, table), p.table_view)};
      },
      [=](auto in) { return rope(in[0], in[1], p.pairing); });
}

void add_turns(Cases& cases, RopePairing pairing) {
  for (const Shape& x : {Shape{1, 2}, Shape{0, 2, 8}, Shape{1, 9, 64}, Shape{2, 3, 2, 80}, Shape{70, 4, 128}}) {
    add_turn(cases, {pairing, x});
  }
  for (const DType dtype : kFloatTypes) {
    add_turn(cases, {.pairing = pairing, .dtype = dtype});
    add_turn(cases, {.pairing = pairing, .x = {5, 3, 81}, .pairs = 10, .dtype = dtype});
  }
  for (const View view : std::span(kViews).subspan(1)) {
    add_turn(cases, {.pairing = pairing, .x_view = view});
    add_turn(cases, {.pairing = pairing, .table_view = view});
  }
  add(
      cases, "rope", fmt::format("pairing={},table=from_positions,dead_rows=1", pairing_name(pairing)),
      [](Random& random) -> Operands {
        const std::int64_t live = random.integer(1, 7);
        return {with_poisoned_rows(floats(random, {8, 3, 32}), live),
                with_poisoned_rows(integers(random, {8}, 0, 9999), live), row_limit(live)};
      },
      [=](auto in) {
        const auto table = rope_table(with_live_rows(in[1], in[2]), rope_frequencies(32, 10000), 1.0F);
        return rope(with_live_rows(in[0], in[2]), table, pairing);
      });
}

}  // namespace

void add_rope_cases(Cases& cases) {
  // These three differ only in an attribute, which a plan's key must hold.
  add_table(cases, {});
  add_table(cases, {.base = 500000});
  add_table(cases, {.magnitude = 1.25F});
  for (const std::int64_t rotary_dims : {2, 20, 128}) add_table(cases, {.rotary_dims = rotary_dims});
  for (const Shape& positions : {Shape{}, Shape{0}, Shape{300}}) add_table(cases, {.positions = positions});
  for (const View view : kViews) add_table(cases, {.positions = {2, 3}, .view = view});
  add_table(cases, {.last_position = 1 << 20});

  add_turns(cases, RopePairing::half);
  add_turns(cases, RopePairing::interleaved);
}

}  // namespace treadle::conformance
