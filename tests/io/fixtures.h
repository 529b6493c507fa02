#pragma once

// The files in fixtures/ come from tests/oracles/model_files.py.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "base/files.h"
#include "io/json.h"
#include "io/tensor_file.h"
#include "support/errors.h"
#include "support/scratch_folder.h"
#include "support/test_file.h"
#include "treadle/error.h"

namespace treadle::test {

inline std::filesystem::path fixture(std::string_view name) { return test_file("io/fixtures") / name; }

inline std::string hex(std::span<const std::byte> bytes) {
  std::string digits;
  for (const std::byte byte : bytes) digits += fmt::format("{:02x}", static_cast<int>(byte));
  return digits;
}

/// Compares with what the format's own package reads from the sample. `format` is "gguf" or "safetensors".
inline void expect_sample_tensors(const TensorFile& file, std::string_view format) {
  const auto expected = JsonValue::read(fixture("expected.json")).at(format).members();
  ASSERT_EQ(file.tensors().size(), expected.size());
  for (const auto& [name, facts] : expected) {
    SCOPED_TRACE(name);
    const TensorInfo& info = file.info(name);
    EXPECT_EQ(info.type_name, facts.get<std::string>("type"));
    EXPECT_EQ(info.dtype, parse_dtype(info.type_name));
    EXPECT_EQ(to_string(info.shape), to_string(Shape(facts.get<std::vector<std::int64_t>>("shape"))));
    EXPECT_EQ(hex(stored_data(info)), facts.get<std::string>("hex"));
  }
}

}  // namespace treadle::test
