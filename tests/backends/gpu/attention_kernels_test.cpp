// What the harness cannot ask of the devices' RoPE and attention: faults, values that are not finite, and scratch.

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "backends/gpu/steps.h"
#include "backends/gpu/strict_device.h"
#include "ops/attention.h"
#include "ops/paged_attention.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace treadle::test {
namespace {

using Indices = std::vector<std::int32_t>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

class AttentionKernels : public NeedsOpenCl {
 protected:
  static Device& device() { return open_device("opencl:0"); }
  static Tensor list(const Indices& values) { return indices(values, device()); }

  /// Tokens of one sequence.
  static TokenPlaces places_of(const Indices& positions, const Indices& pages, std::int32_t sequence = 0) {
    return {list(positions), list(Indices(positions.size(), sequence)), reshape(list(pages), {1, -1})};
  }
};

/// On a device with 128 compute units.
std::int64_t scratch_bytes(const Op& op, const std::vector<Layout>& inputs) {
  NodeSpec spec{op, inputs};
  for (const Result& result : op.infer(inputs).results) spec.outputs.push_back(result.layout);
  const gpu::Recipe recipe = gpu::recipe_for(spec, {.compute_units = 128});
  EXPECT_FALSE(recipe.refusal());
  return recipe.scratch_bytes();
}

TEST_F(AttentionKernels, AnglesKeepTheirPrecisionAtAnyPosition) {
  const std::vector<double> frequencies = {1, -0.37, 0, 1e-9, 1e-60, 3};
  for (const Tensor& positions : {indices({-(1 << 24) - 1, -1, 0, (1 << 24) + 1}, reference()),
                                  vector_of({-1234567.125F, 1e-40F, 1e-9F, 999.999F, 3e7F}, reference())}) {
    const Floats expected = to_floats(rope_table(positions, frequencies));
    const Floats table = to_floats(rope_table(to(positions, device()), frequencies));
    for (std::size_t i = 0; i < table.size(); ++i) EXPECT_NEAR(table[i], expected[i], 0x1p-22) << i;
  }
  for (const float wave : to_floats(rope_table(vector_of({kInfinity, NAN}, device()), {1.0}))) {
    EXPECT_TRUE(std::isnan(wave));
  }
}

TEST_F(AttentionKernels, APlaceOutOfRangeIsAFault) {
  for (const DType dtype : {DType::f32, DType::q8_0}) {
    // One token is decoded, and five make a tile.
    for (const std::int64_t tokens : {1, 5}) {
      const KvPages pages = make_kv_pages(2, 1, 32, dtype, device());
      const Tensor x = noise({tokens, 1, 32}, 1, device());
      const auto ending_at = [&](std::int32_t last) {
        Indices positions = {0, 1, 2, 3};
        positions.resize(tokens - 1);
        positions.push_back(last);
        return positions;
      };
      const std::pair<TokenPlaces, const char*> faults[] = {{places_of(ending_at(64), {0, 1}), "position 64"},
                                                            {places_of(ending_at(-1), {0, 1}), "position -1"},
                                                            {places_of(ending_at(4), {0, 1}, 1), "sequence 1"},
                                                            {places_of(ending_at(32), {0, 2}), "page 2"},
                                                            {places_of(ending_at(4), {-1, 1}), "page -1"}};
      for (const auto& fault : faults) {
        EXPECT_TRUE(throws<IndexError>([&] { write_cache(pages, x, x, fault.first); }, {"write_cache", fault.second}));
        EXPECT_TRUE(
            throws<IndexError>([&] { paged_attention(x, pages, fault.first, 1); }, {"paged_attention", fault.second}));
      }
      // A token attends to the pages before its own too, and to none after it.
      EXPECT_TRUE(
          throws<IndexError>([&] { paged_attention(x, pages, places_of(ending_at(32), {9, 1}), 1); }, {"page 9"}));
      const TokenPlaces good = places_of(ending_at(static_cast<std::int32_t>(tokens) - 1), {1, 99});
      EXPECT_NO_THROW(paged_attention(x, write_cache(pages, x, x, good), good, 1));
    }
  }
}

TEST_F(AttentionKernels, OffsetsAndLengthsThatLeaveTheOperandsAreFaults) {
  const Tensor x = noise({6, 2, 8}, 1, device());
  const auto with = [&](const AttentionOptions& options) { return [=] { attention(x, x, x, options); }; };
  EXPECT_TRUE(throws<IndexError>(with({.query_offsets = list({0, 7})}), {"attention", "offset 7"}));
  EXPECT_TRUE(throws<IndexError>(with({.query_offsets = list({-1, 6})}), {"offset -1"}));
  EXPECT_TRUE(throws<IndexError>(with({.query_offsets = list({0, 4, 3})}), {"offset 4"}));
  EXPECT_TRUE(throws<IndexError>(with({.query_offsets = list({0, 6}), .key_offsets = list({0, 7})}), {"offset 7"}));
  EXPECT_TRUE(throws<IndexError>(with({.key_lengths = list({7})}), {"length 7"}));
  EXPECT_TRUE(throws<IndexError>(with({.query_offsets = list({0, 2, 6}), .key_lengths = list({3, 3})}), {"length 3"}));
  EXPECT_NO_THROW(with({.query_offsets = list({0, 2, 6}), .key_lengths = list({2, 3})})());
}

TEST_F(AttentionKernels, ALaterKeyThatIsNotFiniteSpoilsNoEarlierQuery) {
  const Tensor q = noise({6, 1, 8}, 1, device());
  const Tensor kv = noise({6, 1, 8}, 2, device());
  const TokenPlaces places = places_of({0, 1, 2, 3, 4, 5}, {0});
  const auto both = [&] {
    const KvPages pages = write_cache(make_kv_pages(1, 1, 8, DType::f32, device()), kv, kv, places);
    return std::vector{attention(q, kv, kv, {.causal = true}), paged_attention(q, pages, places, 1)};
  };
  const std::vector<Tensor> clean = both();
  copy(filled({}, kInfinity, device()), select(kv, 0, 5));
  const std::vector<Tensor> spoilt = both();
  for (std::size_t i = 0; i < clean.size(); ++i) {
    EXPECT_TRUE(same_bits(slice(spoilt[i], 0, 0, 5), slice(clean[i], 0, 0, 5))) << i;
    EXPECT_TRUE(std::isnan(to_floats(spoilt[i]).back())) << i;
  }
}

TEST_F(AttentionKernels, AHeadTooWideForTheCacheIsRefused) {
  const Tensor x = noise({1, 1, 1025}, 1, device());
  const KvPages pages = make_kv_pages(1, 1, 1025, DType::f16, device());
  EXPECT_TRUE(throws<UnsupportedError>([&] { paged_attention(x, pages, places_of({0}, {0}), 1); }, {"1024 channels"}));
}

TEST(AttentionScratch, DoesNotGrowWithThePageTable) {
  for (const std::int64_t tokens : {1, 16, 512}) {
    const auto bytes = [&](std::int64_t positions) {
      const Layout values = dense_layout(DType::f16, {4096, 8, kPageTokens, 128});
      Layout keys = values;
      keys.packed = true;
      const Layout places = dense_layout(DType::i32, {tokens});
      return scratch_bytes(ops::PagedAttention{1},
                           {keys, values, places, places, dense_layout(DType::i32, {1, positions / kPageTokens}),
                            dense_layout(DType::f32, {tokens, 32, 128})});
    };
    EXPECT_EQ(bytes(128 << 10), bytes(4 << 10)) << tokens;
    EXPECT_LT(bytes(128 << 10), 4 << 20) << tokens;
  }
}

TEST(AttentionScratch, IsLinearInTheLength) {
  using Roles = ops::AttentionRoles;
  constexpr std::int64_t kTokens = 16384;
  const Layout tokens = dense_layout(DType::f32, {kTokens, 4, 64});
  const Layout log_totals = dense_layout(DType::f32, {kTokens, 4});
  const Roles qkv{1U << Roles::kQueries | 1U << Roles::kKeys | 1U << Roles::kValues};
  const ops::Attention forward{.given = qkv, .scale = 1, .before = kTokens, .after = kTokens};
  EXPECT_LT(scratch_bytes(forward, {tokens, tokens, tokens}), extent_bytes(log_totals));
  EXPECT_LT(scratch_bytes(ops::AttentionBackward{forward, qkv}, {tokens, tokens, tokens, tokens, tokens, log_totals}),
            3 * extent_bytes(log_totals));
}

}  // namespace
}  // namespace treadle::test
