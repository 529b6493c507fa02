#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstddef>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "io/gguf_writer.h"
#include "models/checkpoint.h"

namespace treadle::test {

/// The content of a GGUF file, for a test to build or to change.
struct GgufDraft {
  GgufMetadata metadata;
  std::vector<std::pair<std::string, Tensor>> tensors;

  static GgufDraft read(const std::filesystem::path& path) {
    const GgufFile file = open_gguf(path);
    GgufDraft draft{file.metadata()};
    for (const TensorInfo& info : file.tensors()) draft.tensors.emplace_back(info.name, file.tensor(info.name));
    return draft;
  }

  void erase(const std::string& name) {
    ASSERT_EQ(std::erase_if(tensors, [&](const auto& entry) { return entry.first == name; }), 1) << name;
  }

  /// Goes through a file, which is unlinked as soon as it is open.
  Checkpoint open() const {
    const std::filesystem::path path = testing::TempDir() + "treadle-draft-" + std::to_string(getpid()) + ".gguf";
    std::vector<GgufTensorSpec> specs;
    specs.reserve(tensors.size());
    for (const auto& [name, tensor] : tensors) specs.push_back({name, tensor.dtype(), tensor.shape()});
    GgufWriter writer(path, metadata, specs);
    for (const auto& [name, tensor] : tensors) writer.append(to_bytes(tensor));
    writer.commit();
    const struct Unlinker {
      const std::filesystem::path& path;
      ~Unlinker() { unlink(path.c_str()); }
    } unlinker{path};
    return Checkpoint(path);
  }
};

}  // namespace treadle::test
