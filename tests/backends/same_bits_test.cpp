// On one instruction set, a token's result does not depend on threads, packing, its neighbours or where its pages lie.

#include <gtest/gtest.h>

#include <array>

#include "base/sizes.h"
#include "conformance/weights.h"
#include "ops/paged_attention.h"
#include "support/tensors.h"
#include "treadle/program.h"

namespace treadle::test {
namespace {

using conformance::Random;

constexpr std::array kThreads = {1, 2, 3, 64};

class SameBits : public testing::TestWithParam<std::string> {
 protected:
  static Device& device(int threads) { return open_device("cpu", {threads, GetParam()}); }
};

Tensor rows(const Tensor& x, std::int64_t first, std::int64_t count) { return slice(x, 0, first, first + count); }

TEST_P(SameBits, LinearAcrossThreadsAndPacking) {
  for (const DType dtype : conformance::weight_types()) {
    Random random(1, name(dtype));
    const std::int64_t width = round_up(555, block_size(dtype));
    const Tensor x = conformance::floats(random, {38, width});
    const Tensor weight = conformance::weights(random, {203, width}, dtype);
    const Tensor expected = linear(to(x, device(1)), to(weight, device(1)));
    for (const int threads : kThreads) {
      const Tensor plain = to(weight, device(threads));
      for (const Tensor& w : {plain, pack(plain)}) {
        for (const std::int64_t tokens : {1, 14, 38}) {
          EXPECT_TRUE(same_bits(linear(to(rows(x, 0, tokens), device(threads)), w), rows(expected, 0, tokens)))
              << name(dtype) << ", " << threads << " threads, " << tokens << " tokens, packed " << w.is_packed();
        }
      }
    }
  }
}

TEST_P(SameBits, LinearAcrossBatchSizes) {
  constexpr std::int64_t kTokens = 275;
  for (const DType dtype : conformance::weight_types()) {
    Random random(2, name(dtype));
    const std::int64_t width = round_up(555, block_size(dtype));
    const Tensor x = to(conformance::floats(random, {kTokens, width}), device(3));
    const Tensor weight = pack(to(conformance::weights(random, {35, width}, dtype), device(3)));
    const Tensor expected = linear(x, weight);
    for (const std::int64_t tokens : {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 16, 17, 25, 32, 33, 64}) {
      for (const std::int64_t first : {random.integer(0, 200), kTokens - tokens}) {
        EXPECT_TRUE(same_bits(linear(rows(x, first, tokens), weight), rows(expected, first, tokens)))
            << name(dtype) << ", " << tokens << " tokens from " << first;
      }
    }
  }
}

// Many tokens are summed in the result itself, and with f32 weights neither factor is copied.
TEST_P(SameBits, ShallowFusedLinearsAcrossBatchSizes) {
  for (const DType dtype : {DType::f32, DType::f16, DType::q8_0, DType::i8}) {
    Random random(3, name(dtype));
    const auto floats = [&](const Shape& shape) { return to(conformance::floats(random, shape), device(3)); };
    const auto weights = [&](const Shape& shape) {
      return pack(to(conformance::weights(random, shape, dtype), device(3)));
    };
    const Tensor x = floats({541, 96});
    const Tensor up = weights({800, 96});
    const Tensor bias = floats({800});
    const Tensor down = weights({96, 800});
    const auto block = [&](const Tensor& in) { return in + linear(gelu(linear(in, up) + bias), down); };
    const Tensor all = compile(block, x)(x);
    for (const std::int64_t tokens : {3, 127, 129}) {
      for (const std::int64_t first : {std::int64_t{0}, x.size(0) - tokens}) {
        EXPECT_TRUE(same_bits(block(rows(x, first, tokens)), rows(all, first, tokens)))
            << name(dtype) << ", " << tokens << " tokens from " << first;
      }
    }
  }
}

TEST_P(SameBits, RowOpsAcrossThreadsAndBatchSizes) {
  const auto function = [](const Tensor& x) {
    const Tensor table = reshape(slice(x, 1, 0, 46), {-1, 2, 23});
    const Tensor y = gated(layer_norm(x, 1e-5F), gelu(rms_norm(x, 1e-5F)), Activation::silu);
    return rope(reshape(activate(y, Activation::gelu_tanh) / x, {-1, 21, 47}), table);
  };
  const Tensor x = noise({150, 987}, 1, device(1));
  const Tensor expected = function(x);
  for (const int threads : kThreads) {
    for (const std::int64_t tokens : {1, 7, 149}) {
      EXPECT_TRUE(same_bits(function(to(rows(x, 1, tokens), device(threads))), rows(expected, 1, tokens)))
          << threads << " threads, " << tokens << " tokens";
    }
  }
}

/// Two sequences in one cache. Token t is position t of the first, or position t - kLength of the second.
class Sequences {
 public:
  static constexpr std::int32_t kLength = 550;
  static constexpr std::int32_t kTokens = kLength + 40;

  Sequences(DType dtype, Device& device, std::uint64_t placement_seed)
      : device_(device),
        pages_(make_kv_pages(2 * kPages, 2, 32, dtype, device)),
        queries_(noise({kTokens, 6, 32}, 1, device)) {
    std::vector<std::int32_t> table(2 * kPages);
    std::iota(table.begin(), table.end(), 0);
    Random(placement_seed).shuffle(table);
    table_ = from_values(table, {2, kPages}, device);
    write_cache(pages_, noise({kTokens, 2, 32}, 2, device), noise({kTokens, 2, 32}, 3, device), places(0, kTokens));
  }

  /// With a window come a soft cap and a bias.
  Tensor attend(std::int32_t first, std::int32_t count, std::int64_t window) const {
    PagedOptions options{.scale = 0.4F};
    if (window > 0) options = {0.4F, window, 2, noise({6, 40}, 4, device_)};
    return paged_attention(rows(queries_, first, count), pages_, places(first, count), options);
  }

 private:
  static constexpr std::int64_t kPages = ceil_divide(kLength, kPageTokens);

  TokenPlaces places(std::int32_t first, std::int32_t count) const {
    std::vector<std::int32_t> positions;
    std::vector<std::int32_t> sequences;
    for (std::int32_t token = first; token < first + count; ++token) {
      positions.push_back(token % kLength);
      sequences.push_back(token / kLength);
    }
    return {indices(positions, device_), indices(sequences, device_), table_};
  }

  Device& device_;
  KvPages pages_;
  Tensor queries_;
  Tensor table_;
};

TEST_P(SameBits, AttentionAcrossThreadsChunksNeighboursAndPlacement) {
  // Single tokens on both sides of a page and of a segment, chunks across them, and a chunk of both sequences.
  constexpr std::array<std::pair<std::int32_t, std::int32_t>, 13> kChunks = {{{0, 1},
                                                                              {31, 1},
                                                                              {32, 1},
                                                                              {255, 1},
                                                                              {256, 1},
                                                                              {549, 1},
                                                                              {589, 1},
                                                                              {511, 2},
                                                                              {29, 7},
                                                                              {253, 7},
                                                                              {500, 33},
                                                                              {549, 2},
                                                                              {540, 30}}};
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16, DType::q8_0}) {
    for (const std::int64_t window : {0, 3, 260}) {
      const Tensor expected = Sequences(dtype, device(2), 0).attend(0, Sequences::kTokens, window);
      for (const int threads : kThreads) {
        const Sequences sequences(dtype, device(threads), threads);
        for (const auto& [first, count] : kChunks) {
          EXPECT_TRUE(same_bits(sequences.attend(first, count, window), rows(expected, first, count)))
              << name(dtype) << ", window " << window << ", " << threads << " threads, " << count << " tokens from "
              << first;
        }
      }
    }
  }
}

TEST_P(SameBits, AttentionKeepsOutALaterTokensOverflow) {
  Device& one = device(1);
  const TokenPlaces places{indices({0, 1}, one), indices({0, 0}, one), reshape(indices({0}, one), {1, 1})};
  const Tensor keys = noise({2, 1, 2}, 1, one);
  const Tensor values = from_values(std::vector<float>{1, 2, 70000, 4}, {2, 1, 2}, one);
  const KvPages pages = write_cache(make_kv_pages(1, 1, 2, DType::f16, one), keys, values, places);
  EXPECT_TRUE(same_bits(rows(paged_attention(keys, pages, places, 1), 0, 1), rows(values, 0, 1)));
}

TEST_P(SameBits, AttentionKeepsOutAnOverflowBeforeTheWindow) {
  Device& one = device(1);
  const TokenPlaces places{indices({0, 1}, one), indices({0, 0}, one), reshape(indices({0}, one), {1, 1})};
  const Tensor x = from_values(std::vector<float>{70000, -70000, 3, 4}, {2, 1, 2}, one);
  const KvPages pages = write_cache(make_kv_pages(1, 1, 2, DType::f16, one), x, x, places);
  EXPECT_TRUE(same_bits(rows(paged_attention(x, pages, places, {.window = 1}), 1, 1), rows(x, 1, 1)));
}

INSTANTIATE_TEST_SUITE_P(Cpu, SameBits, testing::ValuesIn(cpu_instruction_sets()),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace treadle::test
