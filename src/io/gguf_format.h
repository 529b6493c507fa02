#pragma once

// What the GGUF reader, writer and metadata agree on.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/gguf_metadata.h"
#include "treadle/dtype.h"

namespace treadle::gguf {

static_assert(std::endian::native == std::endian::little, "model files are read in place, and are little-endian");

inline constexpr std::string_view kMagic = "GGUF";
inline constexpr std::uint32_t kVersion = 3;

/// A tensor type of ggml.
struct TensorType {
  std::uint32_t id = 0;
  std::string_view name;
  /// 0 if we know the type by name alone.
  std::int64_t block_size = 0;
  std::int64_t block_bytes = 0;
};

/// Null if the id is unknown.
const TensorType* find_tensor_type(std::uint32_t id);

/// A type of ours is the one of ggml that has its name.
std::optional<DType> dtype_of(const TensorType& type);
const TensorType& tensor_type(DType dtype);

/// The bytes of one value, or 0 for strings and arrays.
std::int64_t fixed_size(GgufType type);
std::string_view type_name(GgufType type);

/// What the tensors' offsets are multiples of. Throws FormatError unless it is a power of two.
std::int64_t alignment(const GgufMetadata& metadata);

/// Removes a number from the front of `bytes`, which must hold it.
template <class T>
T take(std::span<const std::byte>& bytes) {
  T number;
  std::memcpy(&number, bytes.data(), sizeof number);
  bytes = bytes.subspan(sizeof number);
  return number;
}

template <class T>
void put(std::string& bytes, T number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

inline void put_string(std::string& bytes, std::string_view text) {
  put<std::uint64_t>(bytes, text.size());
  bytes += text;
}

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace treadle::gguf
