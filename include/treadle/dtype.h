#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace treadle {

/// How elements are stored. Those from q4_0 on are GGUF's block formats, with the same bytes.
enum class DType : std::uint8_t {
  // clang-format off
  f32, f16, bf16,
  i8, i32, i64,
  q4_0, q4_1, q5_0, q5_1, q8_0,
  q2_k, q3_k, q4_k, q5_k, q6_k,
  iq4_nl, iq4_xs, iq3_s, iq3_xxs, iq2_s, iq2_xs, iq2_xxs, iq1_s, iq1_m,
  mxfp4,
  // clang-format on
};

/// Every type, in the order above.
std::span<const DType> all_dtypes();

/// The lower-case name, such as "q4_k".
std::string_view name(DType dtype);

/// The type with this name, in either case. Throws ValueError, listing the known names.
DType parse_dtype(std::string_view text);

/// The elements that are stored together: 1 unless the type is a block format.
std::int64_t block_size(DType dtype);

/// The bytes of one block, or of one element.
std::int64_t block_bytes(DType dtype);

constexpr bool is_float(DType dtype) { return dtype <= DType::bf16; }      ///< f32, f16 and bf16
constexpr bool is_quantized(DType dtype) { return dtype >= DType::q4_0; }  ///< the block formats
constexpr bool is_integer(DType dtype) { return !is_float(dtype) && !is_quantized(dtype); }

}  // namespace treadle
