#pragma once

// What the reader and the writer both know of safetensors. A file is the length of its header, that header in JSON,
// and then the tensors' bytes.

#include <array>
#include <cstdint>
#include <string_view>

#include "treadle/dtype.h"

namespace treadle::safetensors {

/// The one key of the header that is not a tensor's name.
inline constexpr std::string_view kMetadataKey = "__metadata__";

inline constexpr std::int64_t kLengthBytes = 8;
inline constexpr std::int64_t kMaxHeaderBytes = 100'000'000;  // the format's own limit

struct ElementType {
  std::string_view name;
  DType dtype;
};

inline constexpr auto kElementTypes = std::to_array<ElementType>({
    {"F32", DType::f32},
    {"F16", DType::f16},
    {"BF16", DType::bf16},
    {"I8", DType::i8},
    {"I32", DType::i32},
    {"I64", DType::i64},
});

}  // namespace treadle::safetensors
