#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace treadle {

/// What a file looks like from its first bytes.
enum class FileKind : std::uint8_t {
  unknown,
  empty,
  lfs_pointer,
  web_page,
  zip,
  pickle,
  gzip,
  old_ggml,
  json,
  safetensors,
  gguf,
};

FileKind file_kind(std::span<const std::byte> content);

/// If `content` is of a known kind other than `expected`, throws a FormatError that says what it is and how to get the
/// right file. `expected` is json, safetensors or gguf.
void refuse_other_kind(FileKind expected, std::span<const std::byte> content, std::string_view source);

}  // namespace treadle
