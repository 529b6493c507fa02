#include "engine/random_model.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "formats/format.h"
#include "models/family.h"

namespace treadle::test {
namespace {

using Bytes = std::vector<std::byte>;

/// Rows of 256 weights. For a block format, random bytes are drawn until a block decodes to weights of a useful size,
/// which needs no encoder and no knowledge of where a format keeps its scales.
std::vector<Bytes> random_rows(DType dtype, std::mt19937& random) {
  const Format& format = format_of(dtype);
  Bytes block(format.block_bytes);
  std::vector<float> values(format.block_size);
  const auto is_useful = [&] {
    format.decode(block.data(), values.data(), format.block_size);
    return std::all_of(values.begin(), values.end(), [](float value) { return std::abs(value) < 0.25F; }) &&
           std::any_of(values.begin(), values.end(), [](float value) { return std::abs(value) > 0.01F; });
  };

  // More than a linear layer has rows, so that no two of its rows are equal and none can stand in for another.
  std::vector<Bytes> rows(271);
  for (Bytes& row : rows) {
    while (std::ssize(row) < stored_bytes(dtype, 256)) {
      if (is_float(dtype)) {
        const float weight = static_cast<float>(random()) * 0x1p-33F - 0.25F;
        format.encode(&weight, block.data(), 1);
      } else {
        for (std::byte& byte : block) byte = static_cast<std::byte>(random());
      }
      if (is_useful()) row.insert(row.end(), block.begin(), block.end());
    }
  }
  return rows;
}

Tensor random_matrix(const Shape& shape, DType dtype, const std::vector<Bytes>& rows, std::mt19937& random) {
  Bytes bytes;
  const std::size_t first = random();
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    const Bytes& row = rows[(first + i) % rows.size()];
    bytes.insert(bytes.end(), row.begin(), row.end());
  }
  return from_bytes(bytes, shape, dtype);
}

Tensor random_vector(const WeightSpec& spec, std::mt19937& random) {
  const float centre = spec.name.ends_with(".bias") ? 0 : 1;
  std::vector<float> values(spec.shape[0]);
  for (float& value : values) value = centre + static_cast<float>(random() % 1001) / 1000 - 0.5F;
  return from_values(values, spec.shape);
}

}  // namespace

GgufDraft random_model(std::string_view family_name, DType dtype, std::int64_t layers) {
  const Family& family = find_family(family_name, "the test");
  const bool is_rotary = family.positions != Positions::learned;
  const ModelConfig config{.family = &family,
                           .vocabulary = 131,
                           .context = 700,
                           .layers = layers,
                           .width = 256,
                           .feed_forward_width = 256,
                           .heads = 8,
                           .kv_heads = is_rotary ? 2 : 8,
                           .head_dim = 32,
                           .norm_epsilon = 1e-5,
                           .activation = family.activation.fallback,
                           .rope = {.dims = 32},
                           .qkv_bias = true};
  GgufDraft draft;
  write_config(config, draft.metadata);

  std::mt19937 random(1);
  const std::vector<Bytes> rows = random_rows(dtype, random);
  WeightList list;
  family.list_weights(config, list);
  for (const WeightSpec& spec : std::move(list).finish()) {
    const bool is_vector = spec.role == WeightRole::vector;
    draft.tensors.emplace_back(
        spec.name, is_vector ? random_vector(spec, random) : random_matrix(spec.shape, dtype, rows, random));
  }
  return draft;
}

std::vector<TokenId> random_tokens(std::int64_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<TokenId> tokens(count);
  for (TokenId& token : tokens) token = static_cast<TokenId>(random() % 50);
  return tokens;
}

}  // namespace treadle::test
