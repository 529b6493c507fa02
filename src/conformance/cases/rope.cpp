// RoPE's tables, and rotations by given ones.

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "conformance/case.h"
#include "conformance/cases/rope_bounds.h"
#include "conformance/inputs.h"
#include "conformance/paged_batch.h"
#include "core/tensor_data.h"

namespace treadle::conformance {
namespace {

using Tensors = std::span<const Tensor>;

constexpr std::array kPairings = {RopePairing::half, RopePairing::interleaved};

const char* pairing_name(RopePairing pairing) { return pairing == RopePairing::half ? "half" : "interleaved"; }

Tensor draw_positions(Random& random, const Shape& shape, DType dtype, std::int64_t last) {
  const double middle = static_cast<double>(last) / 2;
  return is_float(dtype) ? floats(random, shape, dtype, middle / 3.5, middle) : integers(random, shape, 0, last, dtype);
}

struct Table {
  Shape positions = {9};
  std::int64_t rotary_dims = 64;
  double base = 10000;
  float magnitude = 1;
  std::int64_t last_position = 4095;
  View view = View::dense;
  DType dtype = DType::i32;
  Shape sections = {};
  bool interleaved = false;
};

void add_table(Cases& cases, const Table& p) {
  const RopeSections sections{{p.sections.begin(), p.sections.end()}, p.interleaved};
  add(
      cases, "rope_table",
      fmt::format("positions={}{},rotary_dims={},base={},magnitude={},last_position={},view={},sections={},"
                  "interleaved={:d}",
                  name(p.dtype), text(p.positions), p.rotary_dims, p.base, p.magnitude, p.last_position, name(p.view),
                  text(p.sections), p.interleaved),
      [=](Random& random) -> Operands {
        return {viewed(draw_positions(random, p.positions, p.dtype, p.last_position), p.view)};
      },
      [=](auto in) { return rope_table(in[0], rope_frequencies(p.rotary_dims, p.base), p.magnitude, sections); });
}

void add_tables(Cases& cases) {
  // These three differ only in an attribute, which a plan's key must hold.
  add_table(cases, {});
  add_table(cases, {.base = 500000});
  add_table(cases, {.magnitude = 1.25F});
  for (const std::int64_t rotary_dims : {0, 2, 20, 128}) add_table(cases, {.rotary_dims = rotary_dims});
  for (const Shape& positions : {Shape{}, Shape{0}, Shape{300}}) add_table(cases, {.positions = positions});
  add_table(cases, {.last_position = 1 << 20});
  for (const DType dtype : {DType::i64, DType::f32, DType::f16, DType::bf16}) {
    add_table(cases, {.last_position = 4, .dtype = dtype});
  }
  for (const View view : kViews) {
    add_table(cases, {.positions = {2, 3}, .view = view});
    add_table(cases,
              {.positions = {2, 3}, .last_position = 4, .view = view, .dtype = DType::f32, .sections = {5, 20, 7}});
  }
  for (const bool interleaved : {false, true}) {
    for (const Shape& positions : {Shape{3}, Shape{0, 3}, Shape{40, 3}}) {
      add_table(cases, {.positions = positions, .sections = {14, 9, 9}, .interleaved = interleaved});
    }
  }
}

void add_timesteps(Cases& cases, DType dtype, const Shape& shape, std::int64_t width, View view = View::dense) {
  const auto embed = [=](const Tensor& timesteps) { return timestep_embedding(timesteps, width, 10000); };
  const auto oracle = [=](std::span<const Bounded> in) {
    const Tensor result = embed(in[0].value);
    return as_list(rounded(result, std::vector<double>(result.count(), 4 * kRoundoff)));
  };
  cases.push_back(
      {"timestep_embedding",
       fmt::format("timesteps={}{},width={},max_period=10000,view={}", name(dtype), text(shape), width, name(view)),
       [=](Random& random) -> Operands {
         return {viewed(draw_positions(random, shape, dtype, is_float(dtype) ? 4 : 999), view)};
       },
       [=](Tensors in) { return as_list(embed(in[0])); },
       {oracle}});
}

struct Turn {
  RopePairing pairing;
  Shape x = {5, 3, 38};
  /// If there is none, all channels turn and the heads share the table.
  std::optional<Shape> table = {};
  DType dtype = DType::f32;
  DType table_dtype = DType::f32;
  View x_view = View::dense;
  View table_view = View::dense;
};

void add_turn(Cases& cases, const Turn& p, bool in_place) {
  Shape shared = p.x;
  shared[-2] = 2;
  shared[-1] /= 2;
  const Shape table = p.table.value_or(shared);
  cases.push_back(
      {in_place ? "rope_in_place" : "rope",
       fmt::format("pairing={},x={}{},table={}{},x_view={},table_view={}", pairing_name(p.pairing), name(p.dtype),
                   text(p.x), name(p.table_dtype), text(table), name(p.x_view), name(p.table_view)),
       [=](Random& random) -> Operands {
         return {viewed(floats(random, p.x, p.dtype), p.x_view),
                 viewed(floats(random, table, p.table_dtype), p.table_view)};
       },
       [=](Tensors in) {
         if (!in_place) return as_list(rope(in[0], in[1], p.pairing));
         rope_in_place(in[0], in[1], p.pairing);
         return as_list(in[0]);
       },
       {[=](std::span<const Bounded> in) { return as_list(rope(in[0], in[1], p.pairing)); }}});
}

void add_turns(Cases& cases, RopePairing pairing, bool in_place) {
  const auto add_one = [&](const Turn& turn) { add_turn(cases, turn, in_place); };
  for (const Shape& x : {Shape{1, 2}, Shape{0, 2, 8}, Shape{3, 0, 8}, Shape{1, 9, 64}, Shape{2, 3, 2, 80},
                         Shape{70, 3, 128}, Shape{2, 1, 2, 1, 1, 2, 3, 6}}) {
    add_one({pairing, x});
  }
  for (const DType dtype : kFloatTypes) {
    add_one({.pairing = pairing, .dtype = dtype, .table_dtype = dtype});
    add_one({.pairing = pairing, .x = {5, 3, 81}, .table = Shape{5, 2, 10}, .dtype = dtype});
  }
  // For no channel, for all tokens, for a batch, for each head, and for each head of any token.
  for (const Shape& table : {Shape{2, 5, 2, 0}, Shape{2, 19}, Shape{5, 2, 19}, Shape{2, 1, 2, 19},
                             Shape{2, 5, 3, 2, 19}, Shape{1, 1, 3, 2, 7}}) {
    add_one({pairing, {2, 5, 3, 38}, table});
  }
  add_one({pairing, {300, 64}, Shape{300, 2, 32}});
  for (const View view : std::span(kViews).subspan(1)) {
    if (!in_place || std::ranges::count(kWritableViews, view) > 0) add_one({.pairing = pairing, .x_view = view});
    add_one({.pairing = pairing, .table_view = view});
  }
}

void add_dead_rows(Cases& cases, RopePairing pairing) {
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

/// The table holds -2 to 2, so its products are exact and one result alone is right.
void add_cache_write(Cases& cases, const PagedBatch& batch, RopePairing pairing, bool per_head = false) {
  add_exact(
      cases, "fused_rope_write_cache",
      fmt::format("{},pairing={},per_head={:d}", params(batch), pairing_name(pairing), per_head),
      [=](Random& random) {
        Operands operands = draw_paged_batch(random, batch, false);
        const std::int64_t tokens = operands[ops::PagedInputs::kPositions].tensor.size(0);
        const std::int64_t pairs = std::min<std::int64_t>(batch.head_dim / 2, 300);
        const Shape table = per_head ? Shape{tokens, batch.kv_heads, 2, pairs} : Shape{tokens, 2, pairs};
        operands.emplace_back(viewed(integers(random, table, -2, 2, DType::f32), batch.view));
        return operands;
      },
      [=](Tensors operands) {
        const PagedInputs in(operands, batch);
        const KvPages pages = write_cache(in.pages, rope(in.keys, operands.back(), pairing), in.values, in.places);
        return std::vector{contiguous(pages.keys), pages.values};
      });
}

void add_cache_writes(Cases& cases, RopePairing pairing) {
  for (const DType cache : {DType::f32, DType::f16, DType::bf16, DType::q8_0}) {
    add_cache_write(cases, {cache, {{31, 1}, {0, 5}, {9, 40}}, 3, 3, 64}, pairing);
    add_cache_write(cases, {.cache = cache, .sequences = {{30, 4}, {7, 1}}, .dead_rows = 3, .growth = 9}, pairing);
  }
  for (const std::int64_t head_dim : {7, 640}) add_cache_write(cases, {DType::f16, {{3, 2}}, 1, 1, head_dim}, pairing);
  for (const View view : std::span(kViews).subspan(1)) add_cache_write(cases, {.view = view}, pairing);
  add_cache_write(cases, {.dtype = DType::f16}, pairing);
  add_cache_write(cases, {}, pairing, true);
}

void add_timed_turn(Cases& cases, DType dtype, RopePairing pairing, bool in_place) {
  const Shape x = {2048, 32, 128};
  add_timed(
      cases, in_place ? "rope_in_place" : "rope",
      fmt::format("pairing={},x={}{}", pairing_name(pairing), name(dtype), text(x)),
      [=](Random& random) -> Operands {
        const Tensor table = rope_table(integers(random, {x[0]}, 0, 4095), rope_frequencies(x[2], 10000));
        return {floats(random, x, dtype), table};
      },
      [=](Tensors in) {
        if (!in_place) return as_list(rope(in[0], in[1], pairing));
        // A program copies a result that is one of its inputs.
        return as_list(slice(rope_in_place(in[0], in[1], pairing), 0, 0, 1));
      },
      3 * static_cast<double>(x.count()));
}

}  // namespace

void add_rope_cases(Cases& cases) {
  for (const RopePairing pairing : kPairings) {
    add_turns(cases, pairing, false);
    add_dead_rows(cases, pairing);
    add_timed_turn(cases, DType::f32, pairing, false);
  }
  add_timed_turn(cases, DType::f16, RopePairing::half, false);
  for (const RopePairing pairing : kPairings) add_turns(cases, pairing, true);
  add_timed_turn(cases, DType::f32, RopePairing::half, true);

  add_tables(cases);
  add_timed(
      cases, "rope_table", "positions=i32[2048],rotary_dims=128",
      [](Random& random) -> Operands { return {integers(random, {2048}, 0, 4095)}; },
      [](Tensors in) { return as_list(rope_table(in[0], rope_frequencies(128, 10000))); });

  for (const DType dtype : {DType::f32, DType::f16, DType::i32, DType::i64}) add_timesteps(cases, dtype, {5}, 320);
  for (const std::int64_t width : {0, 1, 2, 33}) add_timesteps(cases, DType::f32, {3}, width);
  for (const Shape& shape : {Shape{}, Shape{0}, Shape{70}}) add_timesteps(cases, DType::f32, shape, 64);
  for (const View view : kViews) add_timesteps(cases, DType::f32, {2, 3}, 9, view);

  for (const RopePairing pairing : kPairings) add_cache_writes(cases, pairing);
}

}  // namespace treadle::conformance
