// Converts a file of f32 values to a type's bytes, or back.

#include <cstdio>
#include <span>
#include <string_view>

#include "formats/arrays.h"

namespace {

int write_file(const char* path, std::span<const std::byte> bytes) {
  std::ofstream file(path, std::ios::binary);
  file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  return file.flush() ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  using namespace treadle::test;
  if (argc != 5) {
    std::fputs("usage: format_tool encode|decode TYPE INPUT OUTPUT\n", stderr);
    return 2;
  }
  const treadle::DType dtype = treadle::parse_dtype(argv[2]);
  if (std::string_view(argv[1]) == "encode") return write_file(argv[4], encoded(dtype, read_array<float>(argv[3])));
  const std::vector<float> values = decoded(dtype, read_array<std::byte>(argv[3]));
  return write_file(argv[4], std::as_bytes(std::span(values)));
}
