#include <fmt/core.h>

#include <cmath>
#include <limits>
#include <string>

#include "conformance/case.h"
#include "conformance/cases/attention_bounds.h"
#include "conformance/elements.h"
#include "conformance/inputs.h"
#include "conformance/weights.h"

namespace treadle::conformance {
namespace {

using Tensors = std::span<const Tensor>;
using Integers = std::vector<std::int32_t>;

/// The options, each a word of `Setup::with`: causal, window, cap, sharp, mask, bias, key_bias, slopes, table,
/// relative, grid, offsets, lengths.
struct Setup {
  std::int64_t queries = 19;
  std::int64_t keys = 27;
  std::string with;
  std::int64_t heads = 2;
  std::int64_t kv_heads = 1;
  std::int64_t head_dim = 8;
  std::int64_t value_dim = 5;
  Shape outer;
  DType dtype = DType::f32;
  DType kv_dtype = dtype;
  View view = View::dense;
  bool is_map = false;

  bool has(const std::string& word) const { return ("+" + with + "+").find("+" + word + "+") != std::string::npos; }

  Shape shape(const Shape& inner) const {
    Shape whole = outer;
    for (const std::int64_t size : inner) whole.push_back(size);
    return whole;
  }

  Shape result() const { return is_map ? shape({heads, queries, keys}) : shape({queries, heads, value_dim}); }

  std::string params() const {
    return fmt::format("q={},kv={},dtype={},kv_dtype={},view={},with={}", text(shape({queries, heads, head_dim})),
                       text({keys, kv_heads, value_dim}), name(dtype), name(kv_dtype), name(view),
                       with.empty() ? "none" : with);
  }
};

/// `x` with `value` in each element, counted in row-major order, that `chosen` holds for.
template <class Chosen>
Tensor overwritten(const Tensor& x, float value, const Chosen& chosen) {
  const std::vector<double> before = values_of(x);
  std::vector<float> values(before.begin(), before.end());
  for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = chosen(i) ? value : values[i];
  return encoded(values, x.shape(), x.dtype());
}

AttentionOptions attributes(const Setup& s) {
  AttentionOptions options{.causal = s.has("causal"), .soft_cap = s.has("cap") ? 1.5F : 0};
  // Scores in the hundreds overflow exp unless the largest is taken off.
  if (s.has("sharp")) options.scale = -20.0F;
  if (s.has("window")) options.window = {s.keys / 4, 3};
  if (s.has("grid")) options.relative.grid_width = 5;
  if (s.has("table")) options.relative.origin = 7;
  return options;
}

void draw_terms(Random& random, const Setup& s, AttentionOptions& options) {
  if (s.has("bias")) {
    // Hidden are scattered keys, all of one query's, and a whole tile's.
    options.bias = overwritten(
        floats(random, {s.heads, s.queries, s.keys}, s.dtype), -std::numeric_limits<float>::infinity(),
        [&](std::int64_t i) { return random.one_in(5) || i / s.keys == 1 || (s.keys > 128 && i % s.keys < 128); });
  }
  if (s.has("key_bias")) options.bias = floats(random, s.shape({1, 1, s.keys}), s.dtype);
  if (s.has("slopes")) options.slopes = floats(random, {s.heads}, s.dtype, 0.02, 0.1);
  if (s.has("table")) options.relative.table = floats(random, {12, s.heads}, s.dtype);
  if (s.has("relative") || s.has("grid")) {
    options.relative.table = floats(random, {2 * s.keys + 1, s.has("grid") ? 1 : s.heads, 19}, s.dtype, 0.5);
    options.relative.queries = floats(random, s.shape({s.queries, s.heads, 19}), s.dtype, 0.5);
  }
}

/// Returns whether each key of each index of the batch may be read.
std::vector<bool> draw_sequences(Random& random, const Setup& s, AttentionOptions& options) {
  const auto on_reference = [](const Integers& values, const Shape& shape) {
    return from_values(values, shape, reference());
  };
  const auto queries = static_cast<std::int32_t>(s.queries);
  const auto keys = static_cast<std::int32_t>(s.keys);
  // A sequence of one query, an empty one, a long one, and one with no keys; both ends are in none.
  const Integers starts = s.has("offsets") ? Integers{2, keys / 3, keys / 3, keys - 1, keys - 1} : Integers{0, keys};
  if (s.has("offsets")) {
    options.query_offsets = on_reference({1, 2, 2, queries - 3, queries - 1}, {5});
    options.key_offsets = on_reference(starts, {5});
  }
  std::vector<bool> is_read(s.outer.count() * s.keys);
  Integers lengths;
  for (std::int64_t batch = 0; batch < s.outer.count(); ++batch) {
    for (std::size_t own = 0; own + 1 < starts.size(); ++own) {
      const std::int32_t room = starts[own + 1] - starts[own];
      lengths.push_back(s.has("lengths") ? static_cast<std::int32_t>(random.integer(room / 2, room)) : room);
      std::fill_n(is_read.begin() + batch * s.keys + starts[own], lengths.back(), true);
    }
  }
  if (s.has("lengths")) options.key_lengths = on_reference(lengths, s.has("offsets") ? s.shape({4}) : s.outer);
  if (s.has("mask")) {
    options.key_mask = overwritten(integers(random, s.shape({s.keys}), -3, -1, DType::i8), 0, [&](std::int64_t i) {
      const bool is_hidden = random.one_in(4) || i % s.keys / 128 == 1;
      is_read[i] = is_read[i] && !is_hidden;
      return is_hidden;
    });
  }
  return is_read;
}

AttentionArguments draw(Random& random, const Setup& s) {
  AttentionArguments in{.q = floats(random, s.shape({s.queries, s.heads, s.head_dim}), s.dtype)};
  draw_terms(random, s, in.options);
  const std::vector<bool> is_read = draw_sequences(random, s, in.options);
  const auto by_key = [&](std::int64_t width) {
    const Shape shape = s.shape({s.keys, s.kv_heads, width});
    if (is_quantized(s.kv_dtype)) return weights(random, shape, s.kv_dtype);
    return overwritten(floats(random, shape, s.kv_dtype), std::nanf(""),
                       [&](std::int64_t i) { return !is_read[i / (s.kv_heads * width)]; });
  };
  in.k = by_key(s.head_dim);
  if (!s.is_map) in.v = by_key(s.value_dim);
  return in;
}

Draw operands(const Setup& s, bool with_gradient) {
  return [=](Random& random) {
    AttentionArguments in = draw(random, s);
    Operands list;
    for (const Tensor* x : in.places()) {
      if (*x) list.emplace_back(viewed(*x, s.view));
    }
    if (with_gradient) list.emplace_back(viewed(floats(random, s.result(), s.dtype), s.view));
    return list;
  };
}

AttentionArguments arguments(const Setup& s, Tensors list) {
  AttentionArguments in{.options = attributes(s)};
  const bool has_products = s.has("relative") || s.has("grid");
  const std::array given = {true,
                            true,
                            !s.is_map,
                            s.has("bias") || s.has("key_bias"),
                            s.has("slopes"),
                            s.has("table") || has_products,
                            has_products,
                            s.has("mask"),
                            s.has("offsets"),
                            s.has("offsets"),
                            s.has("lengths")};
  auto next = list.begin();
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given.at(i)) *in.places()[i] = *next++;
  }
  return in;
}

TensorFunction function_of(const Setup& s) {
  return [=](Tensors list) { return as_list(arguments(s, list).call()); };
}

void add_forward(Cases& cases, const Setup& s) {
  const Oracle oracle = [=](std::span<const Bounded> list) {
    return as_list(bounded_attention(arguments(s, tensors_of(list))));
  };
  cases.push_back({s.is_map ? "attention_map" : "attention", s.params(), operands(s, false), function_of(s), {oracle}});
}

void add_both(Cases& cases, const Setup& s) {
  add_forward(cases, s);
  const Oracle oracle = [=](std::span<const Bounded> list) {
    return bounded_attention_gradients(arguments(s, tensors_of(list)), list.back().value);
  };
  cases.push_back({s.is_map ? "attention_map_backward" : "attention_backward",
                   s.params(),
                   operands(s, true),
                   backward(function_of(s)),
                   {oracle}});
}

void add_option_cases(Cases& cases, const std::string& all) {
  for (const char* with : {"", "causal", "window", "causal+window", "cap", "sharp", "mask", "bias", "key_bias",
                           "slopes", "table", "relative", "grid", "offsets", "lengths", "causal+offsets+lengths"}) {
    add_both(cases, {.with = with});
    add_forward(cases, {.queries = Setup{.with = with}.has("offsets") ? 6 : 2, .keys = 300, .with = with});
  }
  for (const std::string& with : {std::string(), std::string("causal+grid"), all}) {
    add_both(cases, {.queries = 35, .keys = 11, .with = with, .heads = 1});
    add_both(cases, {.queries = 9, .keys = 140, .with = with, .outer = {2}, .is_map = true});
  }
  add_both(cases, {.queries = 40, .keys = 290, .with = all});
  add_both(cases, {.queries = 7, .keys = 12, .with = all, .heads = 6, .kv_heads = 2, .outer = {2, 2}});
}

void add_layout_cases(Cases& cases, const std::string& all) {
  for (const View view : std::span(kWritableViews).subspan(1))
    add_both(cases, {.with = all, .outer = {2}, .view = view});
  for (const View view : {View::broadcast, View::splat}) {
    add_forward(cases, {.with = "key_bias+relative", .outer = {2}, .view = view});
  }
  for (const DType dtype : {DType::f16, DType::bf16}) {
    add_both(cases, {.with = all, .head_dim = 35, .dtype = dtype});
    add_both(cases, {.with = "causal", .dtype = dtype, .is_map = true});
    add_forward(cases, {.with = "causal", .dtype = dtype, .view = View::stepped});
  }
  for (const DType kv_dtype : {DType::f16, DType::bf16, DType::q8_0, DType::q4_0}) {
    add_both(cases, {.with = "causal", .head_dim = 32, .value_dim = 32, .kv_dtype = kv_dtype});
    add_forward(cases, {1, 70, "lengths", 4, 2, 64, 32, {}, DType::f32, kv_dtype, View::padded});
  }
}

void add_size_cases(Cases& cases) {
  for (const std::int64_t width : {0, 1, 7, 16, 80, 130}) {
    add_both(cases, {.queries = 10, .keys = 13, .with = "causal", .head_dim = width, .value_dim = 131 - width});
    add_forward(cases, {.queries = 1, .keys = 33, .head_dim = 131 - width, .value_dim = width});
  }
  for (const std::int64_t group : {1, 3, 8, 19}) {
    add_both(cases, {.queries = 5, .keys = 9, .with = "causal+slopes", .heads = 2 * group, .kv_heads = 2});
    add_forward(cases, {.queries = 1, .keys = 257, .with = "slopes", .heads = 2 * group, .kv_heads = 2});
  }
  add_both(cases, {.queries = 0});
  add_both(cases, {.keys = 0});
  add_both(cases, {.queries = 1, .keys = 0});
  add_both(cases, {.heads = 0});
  add_both(cases, {.outer = {0}});
  add_both(cases, {.keys = 0, .is_map = true});
  // Several tasks, blocks, chunks and segments.
  add_both(cases, {.queries = 140, .keys = 140, .with = "causal", .heads = 2, .kv_heads = 2});
  for (const char* with : {"table+slopes", "grid+window", "bias+causal+offsets"}) {
    add_both(cases, {.queries = 135, .keys = 70, .with = with});
  }
  add_both(cases, {.queries = 66, .keys = 530, .with = "mask", .heads = 1});
  add_both(cases, {.queries = 9, .keys = 300, .with = "sharp"});
  add_forward(cases, {.queries = 1, .keys = 1100, .with = "window+lengths", .outer = {2}});
}

void add_timed_cases(Cases& cases) {
  for (const Setup& s : {Setup{1024, 1024, "", 12, 12, 64, 64}, Setup{1024, 1024, "causal", 12, 12, 64, 64},
                         Setup{1024, 1024, "causal", 16, 4, 128, 128}, Setup{128, 128, "", 12, 12, 64, 64, {8}},
                         Setup{1024, 1024, "table", 12, 12, 64, 64}, Setup{1, 4096, "", 12, 12, 64, 64},
                         Setup{1, 4096, "", 32, 8, 128, 128, {}, DType::f32, DType::f16}}) {
    const double flops = (s.has("causal") ? 2.0 : 4.0) * static_cast<double>(s.result().count() * s.keys);
    add_timed(cases, "attention", s.params(), operands(s, false), function_of(s), flops);
    // The forward pass has two products and the backward pass five.
    if (s.queries > 1)
      add_timed(cases, "attention_backward", s.params(), operands(s, true), backward(function_of(s)), 3.5 * flops);
  }
}

}  // namespace

void add_attention_cases(Cases& cases) {
  const std::string all = "window+cap+mask+bias+slopes+relative+offsets+lengths";
  add_option_cases(cases, all);
  add_layout_cases(cases, all);
  add_size_cases(cases);
  add_timed_cases(cases);
}

}  // namespace treadle::conformance
