#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "conformance/case.h"
#include "conformance/cases/model_bounds.h"
#include "conformance/elements.h"
#include "conformance/paged_batch.h"

namespace treadle::conformance {
namespace {

using Tensors = std::span<const Tensor>;
using Values = std::vector<double>;

constexpr std::array kCacheTypes = {DType::f32, DType::f16, DType::bf16, DType::q8_0};

/// The error of one head of one token, which sees the keys and values that start at `slots`. An error in a score is a
/// relative error in its weight, above and below the line of the softmax; the sums over the keys add their own.
/// A soft cap makes no error larger, and rounds a few times more. `bias` is the head's row, or empty.
void bound_head(std::span<const double> query, const Values& keys, const Values& values,
                const std::vector<std::size_t>& slots, const PagedOptions& options, std::span<const double> bias,
                std::span<double> error) {
  const double scale = options.scale;
  const double cap = options.soft_cap;
  Values scores;
  double largest_terms = 0;
  for (const std::size_t slot : slots) {
    double score = 0;
    double terms = 0;
    for (std::size_t i = 0; i < query.size(); ++i) {
      score += query[i] * keys[slot + i];
      terms += std::abs(query[i] * keys[slot + i]);
    }
    const std::size_t distance = slots.size() - 1 - scores.size();
    const double added = bias.empty() ? 0 : bias[std::min(distance, bias.size() - 1)];
    scores.push_back((cap > 0 ? cap * std::tanh(scale * score / cap) : scale * score) + added);
    largest_terms = std::max(largest_terms, std::abs(scale) * terms + std::abs(added));
  }
  const double top = *std::max_element(scores.begin(), scores.end());
  double total = 0;
  for (std::size_t key = 0; key < slots.size(); ++key) {
    const double weight = std::exp(scores[key] - top);
    total += weight;
    for (std::size_t i = 0; i < error.size(); ++i) error[i] += weight * std::abs(values[slots[key] + i]);
  }
  const double score_error = static_cast<double>(query.size() + (cap > 0 ? 20 : 8)) * kRoundoff * largest_terms;
  const double relative = 2 * (score_error + static_cast<double>(slots.size() + 16) * kRoundoff);
  for (double& channel : error) channel *= relative / total;
}

void add_write(Cases& cases, const PagedBatch& batch) {
  add_exact(
      cases, "write_cache", params(batch), [=](Random& random) { return draw_paged_batch(random, batch, false); },
      [=](Tensors operands) {
        const PagedInputs in(operands, batch);
        const KvPages pages = write_cache(in.pages, in.keys, in.values, in.places);
        return std::vector{contiguous(pages.keys), pages.values};
      });
}

/// The options of a case beside its scale. 0 turns each off.
struct Scoring {
  std::int64_t window = 0;
  float soft_cap = 0;
  /// The columns of the distance bias.
  std::int64_t distances = 0;
};

/// The batch's page table, with poison in the entries that lie before the window of each token of their sequence.
Tensor table_within(std::int64_t window, const Operands& operands, View view) {
  using In = ops::PagedInputs;
  const Tensor& table = operands[In::kPageTable].tensor;
  const Values entries = values_of(table);
  const Values positions = values_of(operands[In::kPositions].tensor);
  const Values sequences = values_of(operands[In::kSequences].tensor);
  std::vector<std::int32_t> kept(entries.size(), -1);
  for (std::size_t token = 0; token < positions.size() && positions[token] >= 0; ++token) {
    const std::int64_t end = std::lround(positions[token]) + 1;
    for (std::int64_t position = std::max<std::int64_t>(end - window, 0); position < end; ++position) {
      const std::int64_t entry = std::lround(sequences[token]) * table.size(1) + position / kPageTokens;
      kept[entry] = static_cast<std::int32_t>(entries[entry]);
    }
  }
  return viewed(from_values(kept, table.shape(), reference()),
                view == View::broadcast || view == View::splat ? View::dense : view);
}

/// `sharpness` multiplies the usual scale. Unless the batch is `written` already, the case writes it to the cache
/// first.
void add_attention(Cases& cases, const PagedBatch& batch, double sharpness = 1, bool written = true,
                   const Scoring& scoring = {}) {
  const auto scale = static_cast<float>(sharpness / std::sqrt(batch.head_dim));
  const auto attend = [=](Tensors operands, const auto& attention) {
    const PagedInputs in(operands, batch);
    const KvPages pages = written ? in.pages : write_cache(in.pages, in.keys, in.values, in.places);
    const Tensor bias = scoring.distances > 0 ? operands.back() : Tensor{};
    return as_list(attention(in.queries, pages, in.places, {scale, scoring.window, scoring.soft_cap, bias}));
  };
  const auto draw = [=](Random& random) {
    Operands operands = draw_paged_batch(random, batch, written);
    if (scoring.window > 0) operands[ops::PagedInputs::kPageTable] = table_within(scoring.window, operands, batch.view);
    if (scoring.distances > 0)
      operands.emplace_back(viewed(floats(random, {batch.heads, scoring.distances}), batch.view));
    return operands;
  };
  using Function = Tensor(const Tensor&, const KvPages&, const TokenPlaces&, const PagedOptions&);
  cases.push_back(
      {"paged_attention",
       fmt::format("{},sharpness={},written={:d},window={},soft_cap={},distances={}", params(batch), sharpness, written,
                   scoring.window, scoring.soft_cap, scoring.distances),
       draw,
       [=](Tensors operands) { return attend(operands, static_cast<Function*>(paged_attention)); },
       {[=](std::span<const Bounded> operands) { return attend(tensors_of(operands), bounded_paged_attention); }}});
}

/// What writing and attending both have to cope with.
std::vector<PagedBatch> common_batches() {
  std::vector<PagedBatch> batches;
  for (const DType cache : kCacheTypes) {
    batches.push_back({cache, {{0, 1}}});
    batches.push_back({cache, {{0, 70}}});
    batches.push_back({cache, {{31, 1}, {32, 1}, {0, 5}, {90, 19}}, 6, 3, 64});
    batches.push_back({.cache = cache, .sequences = {{30, 4}, {7, 1}}, .dead_rows = 3, .growth = 70});
    batches.push_back({.cache = cache, .sequences = {{28, 9}, {3, 6}}, .scattered = true});
    for (const std::int64_t head_dim : {1, 7, 20, 80, 96, 256}) {
      if (head_dim % block_size(cache) == 0) batches.push_back({cache, {{33, 1}, {25, 9}}, 2, 1, head_dim});
    }
  }
  batches.push_back({.sequences = {{5, 0}}});
  batches.push_back({.sequences = {{5, 0}}, .dead_rows = 2});
  for (const DType dtype : {DType::f16, DType::bf16}) batches.push_back({.dtype = dtype});
  for (const View view : std::span(kViews).subspan(1))
    batches.push_back({.sequences = {{40, 3}, {2, 2}}, .view = view});
  return batches;
}

void add_scoring_cases(Cases& cases) {
  constexpr Scoring kAll{.window = 21, .soft_cap = 1.5F, .distances = 9};
  for (const PagedBatch& batch : common_batches()) add_attention(cases, batch, 1, true, kAll);
  // Windows that start on both sides of a page and of 256 keys, for single tokens and within a stretch of them.
  for (const std::int64_t window : {1, 5, 32, 33, 256, 300, 5000}) {
    add_attention(cases, {DType::f16, {{254 + window % 1000, 3}}, 2, 1}, 1, true, {.window = window});
    add_attention(cases, {DType::f16, {{240 + window % 1000, 50}, {0, 7}}, 2, 1, 8}, 1, true, {.window = window});
  }
  add_attention(cases, {DType::q8_0, {{1100, 1}}, 3, 1, 64}, 1, true, {.window = 700});
  for (const double sharpness : {0.01, 4.0, 100.0}) {
    add_attention(cases, {DType::f16, {{600, 1}, {250, 10}}, 2, 1}, sharpness, true, {.soft_cap = 5});
  }
  for (const std::int64_t distances : {1, 129, 1000}) {
    add_attention(cases, {DType::f16, {{600, 1}}, 6, 2}, 1, true, {.distances = distances});
    add_attention(cases, {DType::f16, {{250, 10}, {0, 3}}, 3, 3}, 1, true, {.distances = distances});
  }
  add_attention(cases, {DType::f16, {{70, 1}, {60, 6}}, 4, 1, 512}, 1, true, kAll);
  add_attention(cases, {.sequences = {{0, 35}, {60, 1}}, .dead_rows = 4, .growth = 9}, 1, false, kAll);
}

}  // namespace

Bounded bounded_paged_attention(const Tensor& queries, const KvPages& pages, const TokenPlaces& places,
                                const PagedOptions& options) {
  const Tensor result = paged_attention(queries, pages, places, options);
  const Values bias = options.distance_bias ? values_of(options.distance_bias) : Values{};
  const Values query_values = values_of(queries);
  const Values keys = values_of(pages.keys);
  const Values values = values_of(pages.values);
  const Values positions = values_of(places.positions);
  const Values sequences = values_of(places.sequences);
  const Values table = values_of(places.page_table);
  const std::int64_t heads = queries.size(1);
  const std::int64_t kv_heads = pages.keys.size(1);
  const std::int64_t width = queries.size(2);
  const std::int64_t distances = std::ssize(bias) / heads;

  Values error(result.count());
  const std::int64_t live = live_elements(queries);
  for (std::int64_t row = 0; row * width < live; ++row) {
    const std::int64_t token = row / heads;
    const std::int64_t first_entry = std::lround(sequences[token]) * places.page_table.size(1);
    const std::int64_t end = std::lround(positions[token]) + 1;
    std::vector<std::size_t> slots;
    for (std::int64_t position = 0; position < end; ++position) {
      if (options.window > 0 && position < end - options.window) continue;
      const auto page = static_cast<std::int64_t>(table[first_entry + position / kPageTokens]);
      slots.push_back(((page * kv_heads + row % heads / (heads / kv_heads)) * kPageTokens + position % kPageTokens) *
                      width);
    }
    bound_head(std::span(query_values).subspan(row * width, width), keys, values, slots, options,
               std::span(bias).subspan(row % heads * distances, distances),
               std::span(error).subspan(row * width, width));
  }
  return rounded(result, std::move(error));
}

void add_paged_attention_cases(Cases& cases) {
  for (const PagedBatch& batch : common_batches()) add_write(cases, batch);
  add_write(cases, {DType::f16, {{3, 200}, {50, 100}}, 4, 4, 64});
  for (const PagedBatch& batch : common_batches()) add_attention(cases, batch);
  for (const DType cache : kCacheTypes) {
    // Both sides of 256 keys and of its multiples, where kernels merge partial softmaxes.
    add_attention(cases, {cache, {{254, 1}, {255, 1}, {256, 1}}, 2, 1});
    add_attention(cases, {cache, {{1100, 1}}, 3, 1, 64});
    add_attention(cases, {cache, {{500, 21}}, 2, 2});
    // Scores in the hundreds overflow exp unless the largest is taken off.
    for (const double sharpness : {4.0, 100.0}) add_attention(cases, {cache, {{600, 1}, {250, 10}}, 2, 1}, sharpness);
    add_attention(cases, {.cache = cache, .sequences = {{0, 35}, {60, 1}}, .dead_rows = 4, .growth = 9}, 1, false);
  }
  for (std::int64_t group = 1; group <= 8; ++group) {
    add_attention(cases, {DType::f16, {{290, 1}}, 2 * group, 2});
    add_attention(cases, {DType::f16, {{20, 17}}, group, 1});
  }
  add_attention(cases, {DType::f16, {{40, 2}}, 19, 1});
  // More heads, and more channels, than one tile of a device holds.
  add_attention(cases, {DType::f16, {{40, 5}, {3, 1}}, 70, 1, 8});
  add_attention(cases, {DType::f16, {{70, 1}, {60, 6}}, 4, 1, 600});
  add_attention(cases, {DType::f16, {{0, 270}}, 2, 1, 16});
  for (const double sharpness : {1.0, 0.0, -1.0}) add_attention(cases, {}, sharpness);
  add_scoring_cases(cases);
}

}  // namespace treadle::conformance
