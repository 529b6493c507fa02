#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <limits>

#include "formats/arrays.h"
#include "formats/half.h"
#include "support/errors.h"
#include "treadle/error.h"

namespace treadle::test {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

/// Holds a 16-bit float to the definition of IEEE 754, at every value and around every tie.
void check_half(int fraction_bits, float (*widen)(std::uint16_t), std::uint16_t (*narrow)(float)) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int infinity = ((2 * bias) + 1) << fraction_bits;
  const auto value_of = [&](int bits) {
    const int exponent = bits >> fraction_bits;
    const int significand = (bits % (1 << fraction_bits)) + (exponent > 0 ? 1 << fraction_bits : 0);
    return std::ldexp(significand, std::max(exponent, 1) - bias - fraction_bits);
  };

  for (const int sign_bit : {0, 0x8000}) {
    const float sign = sign_bit == 0 ? 1 : -1;
    for (int bits = 0; bits < infinity; ++bits) {
      const int below = sign_bit | bits;
      const float value = widen(below);
      ASSERT_EQ(value, sign * value_of(bits));
      ASSERT_EQ(narrow(value), below);
      const auto tie = static_cast<float>(sign * (value_of(bits) + value_of(bits + 1)) / 2);
      ASSERT_EQ(narrow(std::nextafter(tie, 0.0F)), below);
      ASSERT_EQ(narrow(tie), below + (bits % 2));
      ASSERT_EQ(narrow(std::nextafter(tie, sign * kInfinity)), below + 1);
    }
    EXPECT_EQ(widen(sign_bit | infinity), sign * kInfinity);
    EXPECT_EQ(narrow(sign * kInfinity), sign_bit | infinity);
    EXPECT_EQ(narrow(sign * std::numeric_limits<float>::max()), sign_bit | infinity);
    for (int bits = infinity + 1; bits < 0x8000; ++bits) ASSERT_TRUE(std::isnan(widen(sign_bit | bits)));
  }
  for (const std::uint32_t nan : {0x7F800001U, 0x7FC00000U, 0x7FFFFFFFU, 0xFF800001U, 0xFFFFFFFFU}) {
    EXPECT_TRUE(std::isnan(widen(narrow(std::bit_cast<float>(nan))))) << nan;
  }
}

TEST(Half, F16IsExact) { check_half(10, f16_to_f32, f32_to_f16); }
TEST(Half, BF16IsExact) { check_half(7, bf16_to_f32, f32_to_bf16); }

template <class Integer>
void check_integer(DType dtype) {
  constexpr Integer low = std::numeric_limits<Integer>::min();
  constexpr Integer high = std::numeric_limits<Integer>::max();
  constexpr float edge = -static_cast<float>(low);
  const std::array values{2.9F, -2.9F, kNan, edge, -edge, kInfinity, -1e30F};
  std::array<Integer, values.size()> integers{};
  format_of(dtype).encode(values.data(), reinterpret_cast<std::byte*>(integers.data()), values.size());
  EXPECT_EQ(integers, (std::array<Integer, values.size()>{2, -2, 0, high, low, high, low}));
  EXPECT_EQ(decoded(dtype, encoded(dtype, {127, -128, 0})), (std::vector<float>{127, -128, 0}));
}

TEST(Integers, TruncateAndSaturate) {
  check_integer<std::int8_t>(DType::i8);
  check_integer<std::int32_t>(DType::i32);
  check_integer<std::int64_t>(DType::i64);
}

TEST(Types, AreFoundByNameInEitherCase) {
  EXPECT_EQ(parse_dtype("mxfp4"), DType::mxfp4);
  for (const DType dtype : all_dtypes()) EXPECT_EQ(parse_dtype(name(dtype)), dtype);
  EXPECT_EQ(parse_dtype("IQ4_Xs"), DType::iq4_xs);
  EXPECT_TRUE(throws<ValueError>([] { parse_dtype("q4"); }, {"\"q4\"", "f32", "q4_0", "mxfp4"}));
  EXPECT_TRUE(throws<ValueError>([] { parse_dtype(""); }));
}

TEST(Types, HaveCheckedSizes) {
  EXPECT_EQ(stored_bytes(DType::q4_k, 512), 288);
  EXPECT_EQ(stored_bytes(DType::q4_k, 0), 0);
  EXPECT_EQ(stored_bytes(DType::q4_0, std::int64_t{1} << 62), std::int64_t{18} << 57);
  EXPECT_TRUE(throws<ShapeError>([] { stored_bytes(DType::f32, std::int64_t{1} << 61); }, {"overflows"}));
  EXPECT_TRUE(throws<ShapeError>([] { stored_bytes(DType::q4_k, 576); }, {"q4_k", "256", "576"}));
  EXPECT_TRUE(throws<ShapeError>([] { stored_bytes(DType::f32, -1); }));
}

}  // namespace
}  // namespace treadle::test
