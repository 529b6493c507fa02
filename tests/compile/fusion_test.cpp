// Which launches a pattern becomes. The harness checks the values of the same patterns on many more operands.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "compile/launches.h"
#include "ops/paged_attention.h"
#include "support/tensors.h"
#include "treadle/autograd.h"
#include "treadle/program.h"

namespace treadle::test {
namespace {

class Fusion : public testing::Test {
 protected:
  /// The ops that `function` compiles to, such as "norm binary", having checked its results against the eager ones.
  std::string launches(const std::function<std::vector<Tensor>(const Tensor&)>& function, bool fuse = true) const {
    const auto fresh_input = [] { return std::array{noise({3, 32}, 1, cpu(), 1e-3)}; };
    Program program([&](Tensors in) { return function(in[0]); }, fresh_input(), {.fuse = fuse});
    EXPECT_TRUE(std::ranges::equal(program.run(fresh_input()), function(fresh_input()[0]), same_bits));

    std::string ops;
    for (const std::string& op : launches_of(program)) ops += (ops.empty() ? "" : " ") + op;
    return ops;
  }

  std::string launches(const std::function<Tensor(const Tensor&)>& function, bool fuse = true) const {
    return launches([&](const Tensor& x) { return std::vector{function(x)}; }, fuse);
  }

  const Tensor gain = noise({32}, 2);
  const Tensor shift = noise({32}, 3);
  const Tensor w = pack(quantize(noise({32, 32}, 4), DType::q8_0));
  const Tensor v = pack(quantize(noise({32, 32}, 5), DType::q4_0));
};

using X = const Tensor&;

TEST_F(Fusion, JoinsANormWithItsGainAndShiftInEitherOrder) {
  EXPECT_EQ(launches([&](X x) { return layer_norm(x, 1e-6F) * gain + shift; }), "affine_norm");
  EXPECT_EQ(launches([&](X x) { return shift + gain * rms_norm(x, 1e-6F); }), "affine_norm");
  EXPECT_EQ(launches([&](X x) { return rms_norm(x, 1e-6F) * gain + shift; }, false), "norm binary binary");
}

TEST_F(Fusion, KeepsTheOrderOfTheStages) {
  EXPECT_EQ(launches([&](X x) { return (rms_norm(x, 1e-6F) + shift) * gain; }), "affine_norm binary");
  EXPECT_EQ(launches([&](X x) { return (linear(x, w) + shift) * gain; }), "fused_linear binary");
  EXPECT_EQ(launches([&](X x) { return silu(linear(x, w) + x); }), "fused_linear activate");
  EXPECT_EQ(launches([&](X x) { return linear(x, w) - shift; }), "linear binary");
}

TEST_F(Fusion, LeavesAValueThatSomethingElseNeeds) {
  EXPECT_EQ(launches([&](X x) {
              const Tensor normed = rms_norm(x, 1e-6F);
              return normed * gain - normed;
            }),
            "norm binary binary");
  EXPECT_EQ(launches([&](X x) {
              const Tensor product = linear(x, w);
              return std::vector{product + shift, product};
            }),
            "linear binary");
  EXPECT_EQ(launches([&](X x) { return slice(rms_norm(x, 1e-6F), 0, 1, 3) * gain; }), "norm binary");
}

TEST_F(Fusion, LeavesNarrowFloatsWhichRoundBetweenOps) {
  const Tensor narrow_gain = cast(gain, DType::f16);
  EXPECT_EQ(launches([&](X x) { return rms_norm(cast(x, DType::f16), 1e-6F) * narrow_gain; }), "copy norm binary");
}

TEST_F(Fusion, MakesAFeedForwardBlockTwoLaunches) {
  EXPECT_EQ(launches([&](X x) {
              const Tensor normed = rms_norm(x, 1e-6F) * gain;
              return x + linear(silu(linear(normed, w)) * linear(normed, v), w);
            }),
            "fused_linear fused_linear");
}

TEST_F(Fusion, MakesProjectionsOfOneNormOneLaunch) {
  EXPECT_EQ(launches([&](X x) {
              const Tensor normed = layer_norm(x, 1e-6F) * gain + shift;
              return std::vector{linear(normed, w) + shift, linear(normed, v), linear(normed, w) * gain};
            }),
            "fused_linear");
}

TEST_F(Fusion, DoesNotJoinSiblingsOfWhichOneNeedsTheOther) {
  EXPECT_EQ(launches([&](X x) {
              const Tensor first = linear(x, w);
              return std::vector{first, linear(x, v) + first};
            }),
            "linear fused_linear");
}

TEST_F(Fusion, MovesNoReadPastAWrite) {
  EXPECT_EQ(launches([&](X x) {
              const Tensor normed = rms_norm(x, 1e-6F);
              copy(shift, x);
              return normed * gain;
            }),
            "norm copy binary");
  EXPECT_EQ(launches([&](X x) {
              const Tensor before = linear(x, w);
              copy(shift, x);
              return std::vector{before, linear(x, v)};
            }),
            "linear copy linear");
}

TEST_F(Fusion, IsNotStoppedByAReaderWhoseResultIsUnused) {
  EXPECT_EQ(launches([&](X x) {
              const Tensor normed = rms_norm(x, 1e-6F);
              silu(linear(normed, w));
              return normed * gain;
            }),
            "affine_norm");
}

TEST_F(Fusion, LeavesWhatTheBackwardPassReads) {
  // The launches up to the gradient that comes in, which a copy stands for.
  const auto forward = [&](const std::vector<Tensor>& parameters, const std::function<Tensor(X)>& function) {
    const std::string all = launches([&](X x) {
      Tape tape(parameters);
      const std::array results = {function(x)};
      std::vector<Tensor> gradients = tape.gradients(results, std::array{clone(x)});
      gradients.push_back(results[0]);
      return gradients;
    });
    return all.substr(0, all.find(" copy"));
  };
  const Tensor weight = noise({32, 32}, 6);
  const auto affine = [&](X x) { return layer_norm(x, 1e-6F) * gain + shift; };
  EXPECT_EQ(forward({shift}, affine), "affine_norm");
  EXPECT_EQ(forward({gain, shift}, affine), "norm binary binary");
  EXPECT_EQ(forward({weight, shift}, [&](X x) { return linear(x, weight) + shift + x; }), "fused_linear");
  EXPECT_EQ(forward({weight, shift}, [&](X x) { return silu(linear(x, weight) + shift); }), "fused_linear activate");
  EXPECT_EQ(forward({weight}, [&](X x) { return linear(rms_norm(x, 1e-6F) * gain, weight); }), "affine_norm linear");
  EXPECT_EQ(forward({weight}, [&](X x) { return gated(linear(x, weight), linear(x, v), Activation::silu); }),
            "fused_linear gated");
}

class CacheFusion : public Fusion {
 protected:
  static Tensor heads(X x) { return reshape(x, {3, 2, 16}); }

  /// The launches of `function`, which writes the cache, without the copies that clear it first and read it after.
  std::string writing(const std::function<void(X)>& function) const {
    const Tensor blank = filled(pages.keys.shape(), 1);
    const Tensor narrow_blank = cast(blank, pages.keys.dtype());
    const std::string all = launches([&](X x) {
      copy(narrow_blank, pages.keys);
      copy(blank, pages.values);
      function(x);
      return std::vector{contiguous(pages.keys), clone(pages.values)};
    });
    const std::size_t two_copies = std::string_view("copy copy ").size();
    return all.substr(two_copies, all.size() - 2 * two_copies);
  }

  void write(X keys, X values) const { write_cache(pages, keys, values, places); }

  const KvPages pages = make_kv_pages(1, 2, 16, DType::f16, cpu());
  const TokenPlaces places = {indices({4, 5, 9}), indices({0, 0, 0}), reshape(indices({0}), {1, 1})};
  const Tensor table = rope_table(places.positions, rope_frequencies(12, 100));
};

TEST_F(CacheFusion, TurnsTheKeysAsTheyAreWritten) {
  for (const RopePairing pairing : {RopePairing::half, RopePairing::interleaved}) {
    EXPECT_EQ(writing([&](X x) { write(rope(heads(x), table, pairing), heads(x)); }), "rope_write_cache");
  }
}

TEST_F(CacheFusion, LeavesKeysThatAreNarrowSharedOrOverwritten) {
  EXPECT_EQ(writing([&](X x) { write(rope(cast(heads(x), DType::f16), table), heads(x)); }), "copy rope write_cache");
  EXPECT_EQ(writing([&](X x) { write(heads(x), rope(heads(x), table)); }), "rope write_cache");
  EXPECT_EQ(writing([&](X x) { write(rope_in_place(heads(x), table), heads(x)); }), "rope write_cache");
  EXPECT_EQ(writing([&](X x) {
              const Tensor keys = rope(heads(x), table);
              write(keys, keys);
            }),
            "rope write_cache");
  EXPECT_EQ(writing([&](X x) {
              const Tensor keys = rope(heads(x), table);
              write(keys, heads(copy(shift, x)));
            }),
            "rope copy write_cache");
}

TEST_F(CacheFusion, LeavesATableThatLiesInTheCache) {
  const Tensor cached_table = reshape(slice(reshape(pages.values, {-1, 16}), 0, 3, 6), {3, 2, 8});
  EXPECT_EQ(writing([&](X x) { write(rope(heads(x), cached_table), heads(x)); }), "rope write_cache");
}

}  // namespace
}  // namespace treadle::test
