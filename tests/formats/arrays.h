#pragma once

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <vector>

#include "formats/format.h"

namespace treadle::test {

template <class Element>
std::vector<Element> read_array(const std::filesystem::path& path) {
  std::vector<Element> array(std::filesystem::file_size(path) / sizeof(Element));
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(array.data()), array.size() * sizeof(Element));
  return array;
}

inline std::vector<float> decoded(DType dtype, const std::vector<std::byte>& bytes) {
  std::vector<float> values(bytes.size() / block_bytes(dtype) * block_size(dtype));
  format_of(dtype).decode(bytes.data(), values.data(), std::ssize(values));
  return values;
}

inline std::vector<std::byte> encoded(DType dtype, const std::vector<float>& values) {
  std::vector<std::byte> bytes(stored_bytes(dtype, std::ssize(values)));
  format_of(dtype).encode(values.data(), bytes.data(), std::ssize(values));
  return bytes;
}

}  // namespace treadle::test
