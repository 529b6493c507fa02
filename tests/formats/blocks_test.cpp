// The fixtures come from tests/oracles/block_formats.py.

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <string>

#include "formats/arrays.h"
#include "support/test_file.h"

namespace treadle::test {
namespace {

using Limits = std::numeric_limits<float>;

std::string fixture(std::string_view stem, std::string_view kind) {
  return test_file("formats/fixtures/" + std::string(stem) + "." + std::string(kind));
}

std::vector<DType> types_where(bool (*wanted)(DType)) {
  std::vector<DType> types;
  std::ranges::copy_if(all_dtypes(), std::back_inserter(types), wanted);
  return types;
}

std::string type_name(const testing::TestParamInfo<DType>& info) { return std::string(name(info.param)); }

double rms_distance(const std::vector<float>& a, const std::vector<float>& b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += std::pow(double{a[i]} - b[i], 2);
  return std::sqrt(sum / a.size());
}

double rms(const std::vector<float>& values) { return rms_distance(values, std::vector<float>(values.size())); }

bool is_finite(float value) { return std::isfinite(value); }

class Decoder : public testing::TestWithParam<DType> {};

TEST_P(Decoder, MatchesGgufBitForBitFromAnOddAddress) {
  const auto expected = read_array<std::uint32_t>(fixture(name(GetParam()), "decoded"));
  auto bytes = read_array<std::byte>(fixture(name(GetParam()), "blocks"));
  ASSERT_FALSE(expected.empty());
  ASSERT_EQ(std::ssize(bytes), stored_bytes(GetParam(), std::ssize(expected)));
  bytes.insert(bytes.begin(), std::byte{});
  std::vector<float> values(expected.size());
  format_of(GetParam()).decode(&bytes[1], values.data(), std::ssize(values));
  for (std::size_t i = 0; i < values.size(); ++i) ASSERT_EQ(std::bit_cast<std::uint32_t>(values[i]), expected[i]) << i;
}

INSTANTIATE_TEST_SUITE_P(, Decoder, testing::ValuesIn(types_where([](DType dtype) {
                           return dtype != DType::f32 && !is_integer(dtype);
                         })),
                         type_name);

class Encoder : public testing::TestWithParam<DType> {
 protected:
  static std::vector<float> sample(std::size_t count, double factor = 1) {
    std::vector<float> values = read_array<float>(fixture("sample", "values"));
    values.resize(count);
    for (float& value : values) value = static_cast<float>(value * factor);
    return values;
  }

  static std::vector<float> round_trip(const std::vector<float>& values) {
    return decoded(GetParam(), encoded(GetParam(), values));
  }

  static double relative_error(const std::vector<float>& values) {
    return rms_distance(round_trip(values), values) / rms(values);
  }
};

TEST_P(Encoder, IsAsAccurateAsGgml) {
  std::ifstream file(fixture("sample", "ggml_errors"));
  std::map<std::string, double> ggml_errors;
  for (std::string type; file >> type;) file >> ggml_errors[type];
  const auto values = read_array<float>(fixture("sample", "values"));
  EXPECT_LE(rms_distance(round_trip(values), values), 1.02 * ggml_errors.at(std::string(name(GetParam()))));
}

TEST_P(Encoder, WritesEachBlockOnItsOwnAndNothingElse) {
  const Format& format = format_of(GetParam());
  const std::vector<float> values = sample(1024);
  constexpr std::byte stale{0xA5};
  std::vector<std::byte> expected = encoded(GetParam(), values);
  expected.insert(expected.begin(), stale);
  expected.push_back(stale);

  std::vector<std::byte> actual(expected.size(), stale);
  for (std::int64_t block = std::ssize(values) / format.block_size; block-- > 0;) {
    format.encode(&values[block * format.block_size], &actual[1 + (block * format.block_bytes)], format.block_size);
  }
  EXPECT_EQ(actual, expected);
}

TEST_P(Encoder, KeepsZeros) { EXPECT_EQ(round_trip(std::vector<float>(256)), std::vector<float>(256)); }

TEST_P(Encoder, KeepsConstantsAndLoneValuesToThePrecisionOfItsScale) {
  // All of these are exact in MXFP4, whose scale has no fraction. The others round theirs, by up to 2^-10.
  for (const float value : {1.0F, -1.0F, 0.75F, -384.0F}) {
    std::vector<float> lone(256);
    lone[77] = value;
    EXPECT_LE(relative_error(std::vector<float>(256, value)), 0x1p-10) << value;
    EXPECT_NEAR(round_trip(lone)[77], value, std::abs(value) * 0x1p-10);
  }
}

TEST_P(Encoder, TakesWeightsOfOneSign) {
  const double error_with_signs = relative_error(sample(2048));
  for (const float sign : {1.0F, -1.0F}) {
    std::vector<float> values = sample(2048);
    for (float& value : values) value = std::copysign(value, sign);
    EXPECT_LE(relative_error(values), 1.1 * error_with_signs) << sign;
  }
}

TEST_P(Encoder, NeverMakesTinyWeightsWorseThanZeros) {
  for (int exponent = -6; exponent > -146; --exponent) {
    EXPECT_LE(relative_error(sample(256, std::ldexp(1, exponent))), 1) << exponent;
  }
}

TEST_P(Encoder, KeepsHugeWeightsOrDecodesAsNonFinite) {
  const double usual_error = relative_error(sample(256));
  for (int exponent = 1; exponent <= 128; ++exponent) {
    const std::vector<float> values = sample(256, std::ldexp(1, exponent));
    if (std::ranges::all_of(round_trip(values), is_finite)) {
      EXPECT_LE(relative_error(values), 1.02 * usual_error) << exponent;
    } else {
      EXPECT_GT(std::ranges::max(values), 65504) << exponent;
    }
  }
}

TEST_P(Encoder, MakesABlockNonFiniteIfOneWeightCannotBeHeld) {
  const auto size = static_cast<std::size_t>(block_size(GetParam()));
  const std::vector<float> clean = round_trip(sample(2 * size));
  std::vector<float> bad_weights{Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity()};
  if (GetParam() != DType::mxfp4) bad_weights.insert(bad_weights.end(), {1e9F, -1e9F, 1e15F, Limits::lowest()});
  for (const float bad : bad_weights) {
    for (std::size_t position = 0; position < size; position += 1 + (size / 64)) {
      std::vector<float> values = sample(2 * size);
      values[position] = bad;
      values = round_trip(values);
      ASSERT_TRUE(std::none_of(values.begin(), values.begin() + size, is_finite)) << bad << " at " << position;
      ASSERT_TRUE(std::equal(values.begin() + size, values.end(), clean.begin() + size));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Encoder, testing::ValuesIn(types_where([](DType dtype) {
                           return is_quantized(dtype) && format_of(dtype).encode != nullptr;
                         })),
                         type_name);

TEST(Encoders, AreMissingOnlyForTheGridFormats) {
  using enum DType;
  EXPECT_EQ(types_where([](DType dtype) { return format_of(dtype).encode == nullptr; }),
            (std::vector{iq3_s, iq3_xxs, iq2_s, iq2_xs, iq2_xxs, iq1_s, iq1_m}));
}

TEST(Encoders, Q8HasTheBytesOfGguf) {
  EXPECT_EQ(encoded(DType::q8_0, read_array<float>(fixture("q8_0", "values"))),
            read_array<std::byte>(fixture("q8_0", "encoded")));
}

}  // namespace
}  // namespace treadle::test
