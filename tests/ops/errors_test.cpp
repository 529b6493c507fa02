#include "support/errors.h"

#include <gtest/gtest.h>

#include <cmath>

#include "ops/paged_attention.h"
#include "support/tensors.h"

namespace treadle::test {
namespace {

Tensor of_type(const Shape& shape, DType dtype) { return cast(counting(shape), dtype); }

TEST(Operands, ThatDoNotBroadcastAreNamedAndTheNextCallWorks) {
  EXPECT_TRUE(throws<ShapeError>([] { counting({2, 3}) * counting({4, 5}); }, {"multiply", "[2, 3]", "[4, 5]"}));
  EXPECT_EQ(to_floats(counting({2, 1}) * counting({3})), (Floats{0, 0, 0, 0, 1, 2}));
}

TEST(Operands, OfTheWrongShapeAreNamed) {
  EXPECT_TRUE(
      throws<ShapeError>([] { linear(empty({4, 512}), empty({1024, 768})); }, {"linear", "[4, 512]", "[1024, 768]"}));
  EXPECT_TRUE(throws<ShapeError>([] { linear(counting({}), counting({1, 1})); }, {"linear"}));
  EXPECT_TRUE(throws<ShapeError>([] { linear(counting({3}), counting({3})); }, {"linear"}));
  EXPECT_TRUE(throws<ShapeError>([] { linear(counting({3}), RowScaled{of_type({2, 3}, DType::i8), counting({1})}); }));
  EXPECT_TRUE(throws<ShapeError>([] { gated(counting({2, 3}), counting({3}), Activation::silu); }, {"gated"}));
  EXPECT_TRUE(throws<ShapeError>([] { rms_norm(counting({}), 0); }, {"rms_norm"}));
  EXPECT_TRUE(throws<ShapeError>([] { take_rows(counting({3}), indices({0})); }, {"take_rows"}));
}

TEST(Operands, OfTheWrongTypeAreNamed) {
  const Tensor x = counting({2, 32});
  EXPECT_TRUE(throws<TypeError>([&] { x + cast(x, DType::f16); }, {"add", "f16", "f32"}));
  EXPECT_TRUE(throws<TypeError>([] { indices({1}) / indices({1}); }, {"divide", "i32"}));
  EXPECT_TRUE(throws<TypeError>([&] { silu(quantize(x, DType::q8_0)); }, {"q8_0"}));
  EXPECT_TRUE(throws<TypeError>([&] { gated(x, cast(x, DType::bf16), Activation::relu); }, {"gated", "bf16"}));
  EXPECT_TRUE(throws<TypeError>([&] { layer_norm(cast(x, DType::i8), 0); }, {"layer_norm", "i8"}));
  EXPECT_TRUE(throws<TypeError>([&] { linear(x, cast(x, DType::i32)); }, {"linear", "i32"}));
  EXPECT_TRUE(throws<TypeError>([&] { linear(quantize(x, DType::q8_0), x); }, {"linear", "q8_0"}));
  EXPECT_TRUE(throws<TypeError>([&] { take_rows(x, counting({1})); }, {"take_rows", "f32"}));
}

TEST(Operands, OnDifferentDevicesAreRefused) {
  EXPECT_TRUE(throws<DeviceError>([] { counting({2}) + counting({2}, reference()); }, {"different devices"}));
  EXPECT_TRUE(throws<DeviceError>([] { copy(counting({2}), counting({2}, reference())); }, {"copy"}));
}

TEST(Attributes, ThatMakeNoSenseAreRefused) {
  for (const float epsilon : {-1.0F, NAN, INFINITY}) {
    EXPECT_TRUE(throws<ValueError>([&] { rms_norm(counting({2}), epsilon); }, {"epsilon"}));
  }
  EXPECT_TRUE(throws<ValueError>([] { rope_frequencies(7, 10000); }, {"7"}));
  EXPECT_TRUE(throws<ValueError>([] { rope_frequencies(8, 0); }, {"base"}));
}

TEST(TakeRows, RefusesAnIndexOutOfRangeAndTheNextCallWorks) {
  for (Device* device : {&cpu(), &reference()}) {
    const Tensor table = counting({3, 2}, *device);
    for (const Tensor& rows : {table, pack(table)}) {
      EXPECT_TRUE(throws<IndexError>([&] { take_rows(rows, indices({0, 3}, *device)); }, {"3", "[0, 3)"}));
      EXPECT_TRUE(throws<IndexError>([&] { take_rows(rows, indices({-1}, *device)); }, {"-1"}));
      // Its low 32 bits are 0.
      EXPECT_TRUE(throws<IndexError>([&] { take_rows(rows, cast(vector_of({0x1p32F}, *device), DType::i64)); }));
      EXPECT_EQ(to_floats(take_rows(rows, indices({2}, *device))), (Floats{4, 5}));
    }
  }
}

TEST(Cache, RefusesAPlaceOutOfRange) {
  for (Device* device : {&cpu(), &reference()}) {
    const KvPages pages = make_kv_pages(2, 1, 8, DType::f32, *device);
    const Tensor x = counting({1, 1, 8}, *device);
    const auto place = [&](std::int32_t position, std::int32_t sequence, std::int32_t first, std::int32_t second) {
      return TokenPlaces{indices({position}, *device), indices({sequence}, *device),
                         reshape(indices({first, second}, *device), {1, 2})};
    };
    for (const TokenPlaces& bad : {place(64, 0, 0, 1), place(-1, 0, 0, 1), place(0, 1, 0, 1), place(0, -1, 0, 1),
                                   place(32, 0, 0, 2), place(0, 0, -1, 1)}) {
      EXPECT_TRUE(throws<IndexError>([&] { write_cache(pages, x, x, bad); }, {"write_cache"}));
      EXPECT_TRUE(throws<IndexError>([&] { paged_attention(x, pages, bad, 1); }, {"paged_attention"}));
    }
    // A token attends to the pages before its own too.
    EXPECT_TRUE(throws<IndexError>([&] { paged_attention(x, pages, place(32, 0, 9, 1), 1); }, {"page 9"}));
    const TokenPlaces good = place(0, 0, 1, 99);
    EXPECT_EQ(to_floats(paged_attention(x, write_cache(pages, x, x, good), good, 1)), to_floats(x));
  }
}

TEST(Cache, RefusesOperandsThatDoNotFit) {
  const KvPages pages = make_kv_pages(2, 2, 8, DType::f16, cpu());
  const TokenPlaces places = {indices({0}), indices({0}), reshape(indices({0}), {1, 1})};
  const Tensor x = counting({1, 2, 8});
  EXPECT_TRUE(throws<TypeError>([] { make_kv_pages(1, 1, 32, DType::q4_0, cpu()); }, {"q4_0"}));
  EXPECT_TRUE(throws<ShapeError>([] { make_kv_pages(1, 1, 48, DType::q8_0, cpu()); }, {"32"}));
  EXPECT_TRUE(throws<ShapeError>([&] { write_cache(pages, x, counting({1, 1, 8}), places); }, {"values"}));
  EXPECT_TRUE(throws<ShapeError>([&] { write_cache({pages.values, pages.values}, x, x, places); }, {"make_kv_pages"}));
  EXPECT_TRUE(throws<ShapeError>([&] { paged_attention(counting({1, 3, 8}), pages, places, 1); }, {"3 query heads"}));
  EXPECT_TRUE(throws<ShapeError>([&] { paged_attention(counting({2, 2, 8}), pages, places, 1); }, {"queries"}));
  EXPECT_TRUE(throws<ValueError>([&] { paged_attention(x, pages, places, {.window = -1}); }, {"window"}));
  EXPECT_TRUE(throws<ValueError>([&] { paged_attention(x, pages, places, {.soft_cap = -1}); }, {"soft cap"}));
  for (const Tensor& bias : {counting({2}), counting({1, 4}), counting({2, 0})}) {
    EXPECT_TRUE(throws<ShapeError>([&] { paged_attention(x, pages, places, {.distance_bias = bias}); }, {"2 heads"}));
  }
  EXPECT_TRUE(
      throws<TypeError>([&] { paged_attention(x, pages, {counting({1}), places.sequences, places.page_table}, 1); }));
}

}  // namespace
}  // namespace treadle::test
