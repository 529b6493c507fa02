#pragma once

// What the families with recurrent layers have in common.

#include <cstdint>

#include "compile/placement.h"
#include "models/weights.h"
#include "nn/recurrent.h"

namespace treadle {

/// For taps, heads and their widths: low enough that the size of no state overflows.
inline constexpr std::int64_t kLargestStateSize = 1 << 12;

/// "ssm_conv1d.weight", which Hugging Face holds as a grouped convolution's.
inline WeightSpec& list_conv_taps(WeightList& list, std::string_view hugging_face, std::int64_t channels,
                                  std::int64_t taps) {
  WeightSpec& weight = list.tensor("ssm_conv1d.weight", hugging_face, WeightRole::vector, {channels, taps});
  weight.sources.front().shape = {channels, 1, taps};
  return weight;
}

/// Hugging Face holds the rates of decay as the logarithms of their sizes.
inline Tensor rates_from_logarithms(const Tensor& stored) { return -exp(stored); }

inline ShortConv load_conv(const ModelConfig& config, const Weights& weights, std::int64_t layer) {
  const std::string bias = layer_module(layer, "ssm_conv1d.bias");
  return {as_constant(contiguous(transpose(weights.tensor(layer_module(layer, "ssm_conv1d.weight"))))),
          weights.has_tensor(bias) ? weights.tensor(bias) : Tensor(), config.activation};
}

}  // namespace treadle
