#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "base/output_file.h"
#include "io/gguf_metadata.h"
#include "treadle/dtype.h"
#include "treadle/shape.h"

namespace treadle {

/// A tensor that is going to be written. The shape is in NumPy order.
struct GgufTensorSpec {
  std::string name;
  DType dtype = DType::f32;
  Shape shape;
};

/// Writes a GGUF file of version 3 as a stream, holding none of its data. The file appears only at commit().
class GgufWriter {
 public:
  /// Writes the header. `general.alignment` is honoured, and the `split.*` keys are left out since the result is one
  /// file. Throws ValueError or ShapeError for tensors that GGUF cannot hold, and FileError, also if the disk is too
  /// small.
  GgufWriter(const std::filesystem::path& path, const GgufMetadata& metadata, std::span<const GgufTensorSpec> tensors);

  /// The size that the file will have.
  std::int64_t file_bytes() const { return file_bytes_; }

  /// Adds the next piece of the tensors' data, in their order. Pieces may have any size; the writer adds the padding.
  /// Throws ValueError if there is more than the tensors hold.
  void append(std::span<const std::byte> data);

  /// Throws ValueError if data is missing.
  void commit();

 private:
  struct Slot {
    std::string name;
    std::int64_t bytes;
  };

  void pad(std::int64_t bytes_written);
  void close_full_slots();

  OutputFile file_;
  std::int64_t alignment_;
  std::int64_t file_bytes_ = 0;
  std::vector<Slot> slots_;
  std::size_t current_ = 0;
  std::int64_t filled_ = 0;
};

}  // namespace treadle
