// Each of brotensor's names, by the call that docs/names.md gives for it, against PyTorch. The case of a backward name
// has gradients, so expect_oracle() runs it under a tape.

#include <gtest/gtest.h>

#include "support/oracle.h"
#include "support/tensors.h"
#include "treadle/layers.h"

namespace treadle::test {
namespace {

constexpr float kEpsilon = 0.125F;
constexpr std::int64_t kHeadDim = 2;
/// Beside i8 weights a back end may round an input by half of 1/127 of its row's largest, here in f32 roundings.
constexpr double kThroughI8 = (1 << 24) / 254.0;

TEST(BrotensorNames, Products) {
  expect_oracle("brotensor/linear_forward_batched_fp16", [](Tensors in) { return linear(in[0], in[1]) + in[2]; });
  expect_oracle("brotensor/linear_forward_batched_fp16_act",
                [](Tensors in) { return activate(linear(in[0], in[1]) + in[2], Activation::silu); });
  expect_oracle("brotensor/linear_forward_batched_ex", [](Tensors in) {
    return std::vector{activate(linear(in[0], in[1]) + in[2], Activation::relu) + in[3],
                       gated(linear(in[0], in[1]) + in[2], Activation::silu)};
  });
  for (const char* name : {"brotensor/matmul", "brotensor/matmul_backward"}) {
    expect_oracle(name, [](Tensors in) { return matmul(in[0], in[1]); });
  }
  expect_oracle("brotensor/matmul_abt", [](Tensors in) { return matmul(in[0], transpose(in[1])); });
}

TEST(BrotensorNames, GatesAndNorms) {
  for (const char* name : {"brotensor/geglu_forward", "brotensor/geglu_backward"}) {
    expect_oracle(
        name, [](Tensors in) { return gated(slice(in[0], -1, 3, 6), slice(in[0], -1, 0, 3), Activation::gelu_tanh); });
  }
  for (const char* name : {"brotensor/geglu_exact_forward", "brotensor/geglu_exact_backward"}) {
    expect_oracle(name,
                  [](Tensors in) { return gated(slice(in[0], -1, 3, 6), slice(in[0], -1, 0, 3), Activation::gelu); });
  }
  for (const char* name : {"brotensor/swiglu_forward", "brotensor/swiglu_backward"}) {
    expect_oracle(name, [](Tensors in) { return gated(in[0], Activation::silu); });
  }
  expect_oracle("brotensor/layernorm_forward_inference_batched_fp16",
                [](Tensors in) { return layer_norm(in[0], kEpsilon) * in[1] + in[2]; });
  for (const char* name : {"brotensor/rms_norm_forward", "brotensor/rms_norm_backward"}) {
    expect_oracle(name, [](Tensors in) { return rms_norm(in[0], kEpsilon) * in[1]; });
  }
}

TEST(BrotensorNames, Attention) {
  for (const char* name : {"brotensor/flash_attention_forward", "brotensor/flash_attention_backward"}) {
    expect_oracle(name, [](Tensors in) { return attention(in[0], in[1], in[2], {.causal = true, .key_mask = in[3]}); });
  }
  expect_oracle("brotensor/flash_attention_gqa_forward",
                [](Tensors in) { return attention(in[0], in[1], in[2], {.causal = true}); });
  expect_oracle("brotensor/flash_attention_windowed_forward",
                [](Tensors in) { return attention(in[0], in[1], in[2], {.causal = true, .window = {.before = 2}}); });
  expect_oracle("brotensor/build_causal_mask_row",
                [](Tensors in) { return arange(0, 6, 1, DType::i32, in[0].device()) <= in[0]; });
  for (const char* name : {"brotensor/flash_attention_varlen_forward", "brotensor/flash_attention_varlen_backward"}) {
    expect_oracle(name, [](Tensors in) {
      return attention(in[0], in[1], in[2], {.causal = true, .query_offsets = in[3], .key_offsets = in[4]});
    });
  }
  for (const char* name :
       {"brotensor/flash_attention_packed_qkv_forward", "brotensor/flash_attention_packed_qkv_backward"}) {
    expect_oracle(name, [](Tensors in) {
      return attention(select(in[0], 1, 0), select(in[0], 1, 1), select(in[0], 1, 2), {.query_offsets = in[1]});
    });
  }
  expect_oracle("brotensor/rel_pos_bias_xl_forward", [](Tensors in) {
    return attention(in[0], in[1], in[2], {.relative = {.table = in[4], .queries = in[3]}});
  });
}

TEST(BrotensorNames, Decoding) {
  expect_oracle("brotensor/kv_cache_append",
                [](Tensors in) { return put_rows(in[0], arange(0, 2, 1, DType::i32, in[0].device()) + in[2], in[1]); });
  expect_oracle("brotensor/flash_attention_decode", [](Tensors in) {
    return attention(in[0], slice(in[1], 0, 0, 4), slice(in[2], 0, 0, 4), {.causal = true, .soft_cap = 0.75F});
  });
  expect_oracle("brotensor/flash_attention_decode_masked",
                [](Tensors in) { return attention(in[0], in[1], in[2], {.key_mask = in[3]}); });
  expect_oracle("brotensor/flash_attention_decode_len",
                [](Tensors in) { return attention(in[0], in[1], in[2], {.causal = true, .key_lengths = in[3]}); });
}

/// The second and third inputs hold the weights and the biases of the four projections.
MultiHeadAttention layer_of(Tensors in) {
  const auto projection = [&](int index) { return Linear{select(in[1], 0, index), select(in[2], 0, index)}; };
  return {projection(0), projection(1), projection(2), projection(3), kHeadDim};
}

Tensor by_head(const Tensor& x) {
  Shape shape = x.shape();
  shape[x.rank() - 1] /= kHeadDim;
  shape.push_back(kHeadDim);
  return reshape(x, shape);
}

TEST(BrotensorNames, AttentionLayers) {
  for (const char* name : {"brotensor/self_attention_forward", "brotensor/self_attention_forward_train",
                           "brotensor/self_attention_backward"}) {
    expect_oracle(name, [](Tensors in) {
      const MultiHeadAttention layer = layer_of(in);
      return layer(in[0]);
    });
  }
  for (const char* name : {"brotensor/cross_attention_forward", "brotensor/cross_attention_forward_train",
                           "brotensor/cross_attention_backward"}) {
    expect_oracle(name, [](Tensors in) {
      const MultiHeadAttention layer = layer_of(in);
      return layer(in[0], layer.project(in[3]), {.key_mask = in[4]});
    });
  }
  for (const char* name : {"brotensor/flash_attention_qkvo_forward", "brotensor/flash_attention_qkvo_backward"}) {
    expect_oracle(name, [](Tensors in) {
      const MultiHeadAttention layer = layer_of(in);
      return layer(in[0], {.causal = true});
    });
  }
  expect_oracle("brotensor/flash_attention_project_kv", [](Tensors in) {
    const KeysAndValues context = layer_of(in).project(in[0]);
    return std::vector{context.keys, context.values};
  });
  expect_oracle("brotensor/flash_attention_q_with_kv_cached_forward", [](Tensors in) {
    const MultiHeadAttention layer = layer_of(in);
    return layer(in[0], KeysAndValues{in[3], in[4]});
  });
}

TEST(BrotensorNames, AttentionLayersWithTerms) {
  expect_oracle("brotensor/self_attention_bias_forward", [](Tensors in) {
    const MultiHeadAttention layer = layer_of(in);
    return layer(in[0], {.bias = in[3]});
  });
  expect_oracle(
      "brotensor/self_attention_bias_int8w_fp16",
      [](Tensors in) {
        const auto projected = [&](const Tensor& x, int index) {
          return linear(x, RowScaled{select(in[1], 0, index), select(in[2], 0, index)});
        };
        const auto heads = [&](int index) { return by_head(projected(in[0], index)); };
        return projected(reshape(attention(heads(0), heads(1), heads(2), {.bias = in[3]}), in[0].shape()), 3);
      },
      kThroughI8);
  expect_oracle("brotensor/cross_attention_forward_with_attn", [](Tensors in) {
    const MultiHeadAttention layer = layer_of(in);
    const KeysAndValues context = layer.project(in[3]);
    const AttentionOptions options{.bias = in[4]};
    return std::vector{layer(in[0], context, options),
                       mean(attention_map(by_head(layer.query(in[0])), context.keys, options), -3)};
  });
  expect_oracle("brotensor/self_attention_decomposed_rel_pos_forward", [](Tensors in) {
    const MultiHeadAttention layer = layer_of(in);
    return layer(in[0], {.relative = decomposed_positions(by_head(layer.query(in[0])), in[3], in[4])});
  });
  expect_oracle("brotensor/self_attention_decomposed_rel_pos_windowed_forward", [](Tensors in) {
    const MultiHeadAttention layer = layer_of(in);
    // From a grid of 4 by 4 to four windows of 2 by 2, or back.
    const auto regroup = [](const Tensor& x) {
      return reshape(transpose(reshape(x, {2, 2, 2, 2, -1}), 1, 2), {4, 4, -1});
    };
    const Tensor windows = regroup(pad(in[0], 0, 0, 1));
    const Tensor q = by_head(layer.query(windows));
    return slice(regroup(layer(windows, {.relative = decomposed_positions(q, in[3], in[4])})), 0, 0, 3);
  });
}

TEST(BrotensorNames, Rope) {
  for (const char* name : {"brotensor/rope_forward", "brotensor/rope_backward"}) {
    expect_oracle(name, [](Tensors in) {
      const Tensor positions = arange(5, 8, 1, DType::i32, in[0].device());
      return rope(in[0], rope_table(positions, rope_frequencies(4, 100)), RopePairing::interleaved);
    });
  }
  for (const char* name : {"brotensor/rope_apply", "brotensor/rope_apply_perhead", "brotensor/rope_apply_backward"}) {
    expect_oracle(name, [](Tensors in) { return rope(in[0], in[1], RopePairing::interleaved); });
  }
  expect_oracle("brotensor/rope_apply_mrope", [](Tensors in) {
    const auto section = [&](int axis) { return index_select(in[2 + axis], 0, select(in[1], 0, axis)); };
    return rope(in[0], concat({section(0), section(1), section(2)}, -1), RopePairing::interleaved);
  });
  expect_oracle("brotensor/rope_qkv_packed_inplace", [](Tensors in) {
    for (const int part : {0, 1}) rope_in_place(select(in[0], 1, part), in[1], RopePairing::interleaved);
    return in[0];
  });
}

TEST(BrotensorNames, Lstm) {
  for (const char* name : {"brotensor/lstm_forward_train", "brotensor/lstm_backward"}) {
    expect_oracle(name, [](Tensors in) {
      const LstmResult result = lstm(in[0], {in[1], in[2], in[3], in[4]}, {in[5], in[6]});
      return std::vector{result.output, result.state.hidden, result.state.cell};
    });
  }
}

TEST(BrotensorNames, Summaries) {
  expect_oracle("brotensor/sum_rows", [](Tensors in) { return sum(in[0], 1); });
  expect_oracle("brotensor/sum_cols", [](Tensors in) { return sum(in[0], 0); });
  expect_oracle("brotensor/argmax_rows", [](Tensors in) { return argmax(in[0], 1); });
  expect_oracle("brotensor/attention_token_moments", [](Tensors in) {
    const AttentionMoments moments = attention_moments(in[0]);
    return std::vector{moments.mass, moments.centroid};
  });
  expect_oracle("brotensor/segment_softmax_stats", [](Tensors in) {
    const SegmentConfidence each = segment_confidence(in[0], in[1]);
    return std::vector{each.top, each.lead, each.entropy, each.length};
  });
  expect_oracle("brotensor/rows_count_above",
                [](Tensors in) { return stack({sum(in[0] > -0.5, 1), sum(in[0] > 0.5, 1)}, 1); });
  expect_oracle("brotensor/threshold_u8", [](Tensors in) { return in[0] > 0.5; });
}

}  // namespace
}  // namespace treadle::test
