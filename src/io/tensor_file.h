#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "treadle/tensor.h"

namespace treadle {

class MappedFile;

/// What a file's header says of one tensor.
struct TensorInfo {
  std::string name;
  /// Nothing if treadle has no such type, which is an error only when the tensor is asked for.
  std::optional<DType> dtype;
  /// As the file's format spells it, such as "BF16", "Q4_K" or "BOOL".
  std::string type_name;
  /// In NumPy order.
  Shape shape;
  std::int64_t bytes = 0;
  /// The part or shard that holds the data, and where in it.
  std::shared_ptr<const MappedFile> file;
  std::int64_t offset = 0;
};

/// The named tensors of a GGUF or safetensors file, with all of its parts. Opening one reads headers only.
class TensorFile {
 public:
  /// Throws FormatError unless the tensors have distinct names and lie apart from each other, inside their files.
  TensorFile(std::string source, std::vector<TensorInfo> tensors);

  /// The path that was opened, for messages.
  const std::string& source() const { return source_; }

  /// In the order of the header.
  std::span<const TensorInfo> tensors() const { return tensors_; }

  /// Null if there is none.
  const TensorInfo* find(std::string_view name) const;
  /// Throws FormatError if there is none.
  const TensorInfo& info(std::string_view name) const;

  /// A read-only tensor over the mapped file, which it keeps open; or over a copy, if the data is not aligned for its
  /// type. The device must read host memory. Throws FormatError if there is none, and UnsupportedError if its type is
  /// not ours.
  Tensor tensor(std::string_view name, Device& device = cpu()) const;

 private:
  std::string source_;
  std::vector<TensorInfo> tensors_;
  std::map<std::string, std::size_t, std::less<>> index_;
};

/// The elements of a shape that a file states, or nothing if a size is negative or no file could hold that many.
/// The result can be multiplied by the bits of any element without overflow.
std::optional<std::int64_t> plausible_count(const Shape& shape);

/// A tensor's bytes in its mapped file. They may be unaligned.
std::span<const std::byte> stored_data(const TensorInfo& info);

/// The type of a tensor. Throws UnsupportedError, naming both, if it is not one of ours.
DType supported_dtype(const TensorInfo& info);

}  // namespace treadle
