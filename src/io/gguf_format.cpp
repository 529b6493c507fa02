#include "io/gguf_format.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/ascii.h"
#include "base/fail.h"

namespace treadle::gguf {
namespace {

constexpr std::int64_t kDefaultAlignment = 32;
constexpr std::int64_t kMaxAlignment = std::int64_t{1} << 30;

constexpr auto kTensorTypes = std::to_array<TensorType>({
    {0, "F32", 1, 4},
    {1, "F16", 1, 2},
    {2, "Q4_0", 32, 18},
    {3, "Q4_1", 32, 20},
    {4, "Q4_2"},
    {5, "Q4_3"},
    {6, "Q5_0", 32, 22},
    {7, "Q5_1", 32, 24},
    {8, "Q8_0", 32, 34},
    {9, "Q8_1"},
    {10, "Q2_K", 256, 84},
    {11, "Q3_K", 256, 110},
    {12, "Q4_K", 256, 144},
    {13, "Q5_K", 256, 176},
    {14, "Q6_K", 256, 210},
    {15, "Q8_K", 256, 292},
    {16, "IQ2_XXS", 256, 66},
    {17, "IQ2_XS", 256, 74},
    {18, "IQ3_XXS", 256, 98},
    {19, "IQ1_S", 256, 50},
    {20, "IQ4_NL", 32, 18},
    {21, "IQ3_S", 256, 110},
    {22, "IQ2_S", 256, 82},
    {23, "IQ4_XS", 256, 136},
    {24, "I8", 1, 1},
    {25, "I16", 1, 2},
    {26, "I32", 1, 4},
    {27, "I64", 1, 8},
    {28, "F64", 1, 8},
    {29, "IQ1_M", 256, 56},
    {30, "BF16", 1, 2},
    {31, "Q4_0_4_4"},
    {32, "Q4_0_4_8"},
    {33, "Q4_0_8_8"},
    {34, "TQ1_0", 256, 54},
    {35, "TQ2_0", 256, 66},
    {36, "IQ4_NL_4_4"},
    {37, "IQ4_NL_4_8"},
    {38, "IQ4_NL_8_8"},
    {39, "MXFP4", 32, 17},
    {40, "NVFP4", 64, 36},
    {41, "Q1_0", 128, 18},
    {42, "Q2_0"},
    {43, "F8_E4M3", 1, 1},
});

struct ValueType {
  std::string_view name;
  std::int64_t bytes;
};

// In the order of GgufType.
constexpr auto kValueTypes = std::to_array<ValueType>({{"u8", 1},
                                                       {"i8", 1},
                                                       {"u16", 2},
                                                       {"i16", 2},
                                                       {"u32", 4},
                                                       {"i32", 4},
                                                       {"f32", 4},
                                                       {"bool", 1},
                                                       {"string", 0},
                                                       {"array", 0},
                                                       {"u64", 8},
                                                       {"i64", 8},
                                                       {"f64", 8}});

}  // namespace

const TensorType* find_tensor_type(std::uint32_t id) {
  const auto* found = std::ranges::find(kTensorTypes, id, &TensorType::id);
  return found == kTensorTypes.end() ? nullptr : found;
}

std::optional<DType> dtype_of(const TensorType& type) {
  const std::string wanted = lower_case(type.name);
  for (const DType dtype : all_dtypes()) {
    if (name(dtype) == wanted) return dtype;
  }
  return std::nullopt;
}

const TensorType& tensor_type(DType dtype) {
  const auto* found =
      std::ranges::find(kTensorTypes, name(dtype), [](const TensorType& type) { return lower_case(type.name); });
  if (found == kTensorTypes.end()) fail<UnsupportedError>("GGUF has no type for {}", name(dtype));
  return *found;
}

std::int64_t fixed_size(GgufType type) { return kValueTypes.at(static_cast<std::size_t>(type)).bytes; }

std::string_view type_name(GgufType type) { return kValueTypes.at(static_cast<std::size_t>(type)).name; }

std::int64_t alignment(const GgufMetadata& metadata) {
  const auto bytes = metadata.get_or("general.alignment", kDefaultAlignment);
  if (bytes > kMaxAlignment || bytes <= 0 || !std::has_single_bit(static_cast<std::uint64_t>(bytes))) {
    fail<FormatError>("{}: general.alignment must be a power of two up to 2^30, not {}", metadata.source(), bytes);
  }
  return bytes;
}

}  // namespace treadle::gguf
