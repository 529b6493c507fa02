#include "models/delta_net.h"

#include <utility>

#include "base/fail.h"
#include "models/recurrent_weights.h"

namespace treadle {
namespace {

DeltaNetSizes checked(const DeltaNetSizes& sizes, std::string_view source) {
  if (sizes.heads % sizes.groups != 0) {
    fail<FormatError>("{}: {} linear value heads cannot share {} key heads evenly", source, sizes.heads, sizes.groups);
  }
  return sizes;
}

/// Hugging Face keeps the heads of a group together, where GGUF and GatedDeltaNet take one of each group in turn. The
/// heads lie along `axis`, from `first` to its end.
WeightSpec::Transform deal_heads(const DeltaNetSizes& sizes, int axis = 0, std::int64_t first = 0) {
  return [=](const Tensor& x) {
    if (sizes.heads == sizes.groups) return x;
    const Tensor heads = slice(x, axis, first, x.size(axis));
    const Tensor by_group = reshape(heads, {axis == 0 ? 1 : x.size(0), sizes.groups, sizes.heads / sizes.groups, -1});
    const Tensor dealt = reshape(transpose(by_group, 1, 2), heads.shape());
    return first == 0 ? dealt : concat({slice(x, axis, 0, first), dealt}, axis);
  };
}

}  // namespace

DeltaNetSizes read_delta_net(const JsonValue& json) {
  const auto size = [&](const char* key, int fallback) { return read_size(json, key, fallback, kLargestStateSize); };
  return checked({.taps = size("linear_conv_kernel_dim", 4),
                  .groups = size("linear_num_key_heads", 16),
                  .heads = size("linear_num_value_heads", 32),
                  .keys = size("linear_key_head_dim", 128),
                  .values = size("linear_value_head_dim", 128)},
                 json.source());
}

// GGUF borrows Mamba's keys.
DeltaNetSizes read_delta_net(GgufKeyReader& keys) {
  const auto size = [&](const char* key) { return keys.size(key, {}, kLargestStateSize); };
  const DeltaNetSizes sizes{.taps = size("ssm.conv_kernel"),
                            .groups = size("ssm.group_count"),
                            .heads = size("ssm.time_step_rank"),
                            .keys = size("ssm.state_size"),
                            .values = size("ssm.state_size")};
  keys.allow_only("ssm.inner_size", sizes.heads * sizes.values);
  return checked(sizes, keys.file().source());
}

void write_delta_net(const DeltaNetSizes& sizes, GgufKeyWriter& keys) {
  if (sizes.keys != sizes.values) {
    fail<UnsupportedError>("GGUF cannot say that linear_key_head_dim and linear_value_head_dim differ");
  }
  keys.set_size("ssm.conv_kernel", sizes.taps);
  keys.set_size("ssm.group_count", sizes.groups);
  keys.set_size("ssm.time_step_rank", sizes.heads);
  keys.set_size("ssm.state_size", sizes.keys);
  keys.set_size("ssm.inner_size", sizes.heads * sizes.values);
}

void list_delta_net(const DeltaNetSizes& sizes, std::int64_t width, WeightList& list) {
  constexpr WeightRole matrix = WeightRole::matrix;
  constexpr WeightRole vector = WeightRole::vector;
  const std::int64_t inner = sizes.heads * sizes.values;
  const WeightSpec::Transform by_head = deal_heads(sizes);
  const WeightSpec::Transform by_channel = deal_heads(sizes, 0, sizes.channels() - inner);

  // Some GGUF files join these in pairs.
  if (list.stores("attn_qkv_gate.weight", "")) {
    list.joined("attn_qkv_gate", {"attn_qkv", "attn_gate"}, {sizes.channels() + inner, width});
  } else {
    list.tensor("attn_qkv.weight", "linear_attn.in_proj_qkv.weight", matrix, {sizes.channels(), width})
        .from_hugging_face = by_channel;
    list.tensor("attn_gate.weight", "linear_attn.in_proj_z.weight", matrix, {inner, width}).from_hugging_face = by_head;
  }
  if (list.stores("ssm_beta_alpha.weight", "")) {
    list.joined("ssm_beta_alpha", {"ssm_beta", "ssm_alpha"}, {2 * sizes.heads, width});
  } else {
    for (const auto& [gguf, hugging_face] : {std::pair("ssm_beta.weight", "linear_attn.in_proj_b.weight"),
                                             std::pair("ssm_alpha.weight", "linear_attn.in_proj_a.weight")}) {
      list.tensor(gguf, hugging_face, matrix, {sizes.heads, width}).from_hugging_face = by_head;
    }
  }
  list_conv_taps(list, "linear_attn.conv1d.weight", sizes.channels(), sizes.taps).from_hugging_face = by_channel;
  list.tensor("ssm_dt.bias", "linear_attn.dt_bias", vector, {sizes.heads}).from_hugging_face = by_head;
  list.tensor("ssm_a", "linear_attn.A_log", vector, {sizes.heads}).from_hugging_face = [=](const Tensor& stored) {
    return rates_from_logarithms(by_head(stored));
  };
  list.rms_norm("ssm_norm", "linear_attn.norm", sizes.values);
  WeightSpec& output = list.tensor("ssm_out.weight", "linear_attn.out_proj.weight", matrix, {width, inner});
  output.from_hugging_face = deal_heads(sizes, 1);
  output.moves = WeightSpec::Moves::columns;
}

GatedDeltaNet load_delta_net(const DeltaNetSizes& sizes, const ModelConfig& config, const Weights& weights,
                             std::int64_t layer) {
  const auto named = [&](const char* module) { return layer_module(layer, module); };
  const auto linear = [&](const char* module, const char* pair, std::int64_t first, std::int64_t count) {
    return weights.has(named(pair)) ? weights.linear_rows(named(pair), first, count) : weights.linear(named(module));
  };
  Projection step = linear("ssm_alpha", "ssm_beta_alpha", sizes.heads, sizes.heads);
  step.bias = weights.tensor(named("ssm_dt.bias"));
  return {.layer = layer,
          .groups = sizes.groups,
          .input = linear("attn_qkv", "attn_qkv_gate", 0, sizes.channels()),
          .gate = linear("attn_gate", "attn_qkv_gate", sizes.channels(), sizes.heads * sizes.values),
          .step = std::move(step),
          .strength = linear("ssm_beta", "ssm_beta_alpha", 0, sizes.heads),
          .conv = load_conv(config, weights, layer),
          .rate = weights.tensor(named("ssm_a")),
          .norm = weights.rms_norm(named("ssm_norm")),
          .output = weights.linear(named("ssm_out"))};
}

}  // namespace treadle
