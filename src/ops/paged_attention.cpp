#include "ops/paged_attention.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/apply.h"
#include "core/tensor_data.h"
#include "ops/checks.h"

namespace treadle {
namespace {

void require_cache_type(std::string_view op, DType dtype) {
  if (is_float(dtype) || dtype == DType::q8_0) return;
  fail<TypeError>("{}: a cache is f32, f16, bf16 or q8_0, not {}", op, name(dtype));
}

}  // namespace

namespace ops {
namespace {

using In = PagedInputs;

void require_cache_and_places(std::string_view op, Layouts inputs) {
  const Layout& keys = inputs[In::kKeyPages];
  const Layout& values = inputs[In::kValuePages];
  require_cache_type(op, keys.dtype);
  require_dtype(op, "the value pages' type", values, keys.dtype);
  if (keys.shape.rank() != 4 || keys.shape[1] == 0 || keys.shape[2] != kPageTokens || values.shape != keys.shape ||
      !keys.packed || !is_dense(values)) {
    fail<ShapeError>("{}: {} and {} are not pages as make_kv_pages() gives them", op, to_string(keys),
                     to_string(values));
  }
  require_dtype(op, "the positions' type", inputs[In::kPositions], DType::i32);
  require_dtype(op, "the sequences' type", inputs[In::kSequences], DType::i32);
  require_dtype(op, "the page table", inputs[In::kPageTable], DType::i32);
  require_rank(op, "the positions", inputs[In::kPositions], 1);
  require_shape(op, "the sequences' shape", inputs[In::kSequences], inputs[In::kPositions].shape);
  require_rank(op, "the page table", inputs[In::kPageTable], 2);
}

/// Finds a token's keys and values among the rows of the pages.
class CacheRows {
 public:
  CacheRows(std::string_view op, HostViews inputs)
      : op_(op),
        pages_(inputs[In::kKeyPages].shape()),
        table_shape_(inputs[In::kPageTable].shape()),
        positions_(inputs[In::kPositions].read_all()),
        sequences_(inputs[In::kSequences].read_all()),
        table_(inputs[In::kPageTable].read_all()) {}

  std::int64_t tokens() const { return std::ssize(positions_); }

  std::int64_t position(std::int64_t token) const {
    return checked("position", positions_[token], table_shape_[1] * kPageTokens);
  }

  std::int64_t row(std::int64_t token, std::int64_t kv_head, std::int64_t position) const {
    const std::int64_t sequence = checked("sequence", sequences_[token], table_shape_[0]);
    const std::int64_t page = checked("page", table_[sequence * table_shape_[1] + position / kPageTokens], pages_[0]);
    return (page * pages_[1] + kv_head) * kPageTokens + position % kPageTokens;
  }

 private:
  std::int64_t checked(std::string_view role, double value, std::int64_t size) const {
    const auto index = static_cast<std::int64_t>(value);
    require_index(op_, role, index, size);
    return index;
  }

  std::string_view op_;
  Shape pages_;
  Shape table_shape_;
  std::vector<double> positions_;
  std::vector<double> sequences_;
  std::vector<double> table_;
};

}  // namespace

Signature WriteCache::infer(Layouts inputs) const {
  require_cache_and_places(kName, inputs);
  const Shape& pages = inputs[In::kKeyPages].shape;
  const Shape shape{inputs[In::kPositions].shape[0], pages[1], pages[3]};
  require_float(kName, "the keys' type", inputs[kKeys]);
  require_float(kName, "the values' type", inputs[kValues]);
  require_shape(kName, "the keys' shape", inputs[kKeys], shape);
  require_shape(kName, "the values' shape", inputs[kValues], shape);
  return {.results = {Result::written(In::kKeyPages), Result::written(In::kValuePages)},
          .row_wise = {In::kPositions, In::kSequences, kKeys, kValues},
          .packable = {In::kKeyPages}};
}

void WriteCache::reference(HostViews inputs, HostViews outputs) const {
  const CacheRows cache(kName, inputs);
  const std::int64_t kv_heads = inputs[kKeys].shape()[1];
  for (std::int64_t token = 0; token < cache.tokens(); ++token) {
    for (std::int64_t head = 0; head < kv_heads; ++head) {
      const std::int64_t row = cache.row(token, head, cache.position(token));
      outputs[0].write(row, inputs[kKeys].read(token * kv_heads + head));
      outputs[1].write(row, inputs[kValues].read(token * kv_heads + head));
    }
  }
}

Signature PagedAttention::infer(Layouts inputs) const {
  require_cache_and_places(kName, inputs);
  const Shape& pages = inputs[In::kKeyPages].shape;
  const Layout& queries = inputs[kQueries];
  require_float(kName, "the queries' type", queries);
  require_rank(kName, "the queries", queries, 3);
  require_shape(kName, "the queries' shape", queries, {inputs[In::kPositions].shape[0], queries.shape[1], pages[3]});
  if (queries.shape[1] % pages[1] != 0) {
    fail<ShapeError>("paged_attention: {} query heads do not divide among {} KV heads", queries.shape[1], pages[1]);
  }
  if (window < 0) fail<ValueError>("paged_attention: the window is {}, not a positive number or 0", window);
  if (!std::isfinite(soft_cap) || soft_cap < 0) {
    fail<ValueError>("paged_attention: the soft cap is {}, not a positive number or 0", soft_cap);
  }
  if (std::ssize(inputs) > kDistanceBias) {
    const Layout& bias = inputs[kDistanceBias];
    require_dtype(kName, "the distance bias", bias, DType::f32);
    if (bias.shape.rank() != 2 || bias.shape[0] != queries.shape[1] || bias.shape[1] == 0) {
      fail<ShapeError>("paged_attention: the distance bias {} needs a row for each of {} heads, and a column",
                       to_string(bias.shape), queries.shape[1]);
    }
  }
  return {.results = {Result::fresh(queries.dtype, queries.shape)},
          .row_wise = {In::kPositions, In::kSequences, kQueries},
          .packable = {In::kKeyPages}};
}

void PagedAttention::reference(HostViews inputs, HostViews outputs) const {
  const CacheRows cache(kName, inputs);
  const std::int64_t heads = inputs[kQueries].shape()[1];
  const std::int64_t group = heads / inputs[In::kKeyPages].shape()[1];
  for (std::int64_t row = 0; row < outputs[0].rows(); ++row) {
    const std::int64_t token = row / heads;
    const std::int64_t kv_head = row % heads / group;
    const std::vector<double> query = inputs[kQueries].read(row);
    const std::vector<double> bias =
        std::ssize(inputs) > kDistanceBias ? inputs[kDistanceBias].read(row % heads) : std::vector<double>{0};
    const std::int64_t first = first_seen(cache.position(token));

    std::vector<double> weights(cache.position(token) + 1 - first);
    for (std::int64_t at = 0; at < std::ssize(weights); ++at) {
      const std::vector<double> key = inputs[In::kKeyPages].read(cache.row(token, kv_head, first + at));
      const double score = scale * std::inner_product(query.begin(), query.end(), key.begin(), 0.0);
      const std::int64_t distance = std::ssize(weights) - 1 - at;
      weights[at] = soft_cap > 0 ? soft_cap * std::tanh(score / soft_cap) : score;
      weights[at] += bias[std::min<std::int64_t>(distance, std::ssize(bias) - 1)];
    }
    const double largest = *std::ranges::max_element(weights);
    for (double& weight : weights) weight = std::exp(weight - largest);
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);

    std::vector<double> mixed(query.size());
    for (std::int64_t at = 0; at < std::ssize(weights); ++at) {
      const std::vector<double> value = inputs[In::kValuePages].read(cache.row(token, kv_head, first + at));
      for (std::size_t i = 0; i < mixed.size(); ++i) mixed[i] += weights[at] / total * value[i];
    }
    outputs[0].write(row, mixed);
  }
}

}  // namespace ops

KvPages make_kv_pages(std::int64_t pages, std::int64_t kv_heads, std::int64_t head_dim, DType dtype, Device& device) {
  require_cache_type("make_kv_pages", dtype);
  const Shape shape{pages, kv_heads, kPageTokens, head_dim};
  return {allocate(packed_layout(dtype, shape, device), device, MemoryUse::gradual),
          allocate(dense_layout(dtype, shape), device, MemoryUse::gradual)};
}

KvPages write_cache(const KvPages& pages, const Tensor& keys, const Tensor& values, const TokenPlaces& places) {
  const std::vector<Tensor> written = apply_all(ops::WriteCache{}, {pages.keys, pages.values, places.positions,
                                                                    places.sequences, places.page_table, keys, values});
  return {written[0], written[1]};
}

Tensor paged_attention(const Tensor& queries, const KvPages& pages, const TokenPlaces& places,
                       const PagedOptions& options) {
  std::vector<Tensor> inputs = {pages.keys,       pages.values,      places.positions,
                                places.sequences, places.page_table, queries};
  if (options.distance_bias) inputs.push_back(options.distance_bias);
  return apply_all(ops::PagedAttention{options.scale, options.window, options.soft_cap}, std::move(inputs)).front();
}

Tensor paged_attention(const Tensor& queries, const KvPages& pages, const TokenPlaces& places, float scale) {
  return paged_attention(queries, pages, places, PagedOptions{.scale = scale});
}

}  // namespace treadle
