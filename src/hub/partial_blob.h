#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "base/file_descriptor.h"
#include "hub/cache.h"
#include "hub/checksum.h"

namespace treadle::hub {

/// A blob on its way. What it holds outlasts the process, and the next one goes on from there.
class PartialBlob {
 public:
  PartialBlob(std::filesystem::path blob, FileVersion file);

  std::int64_t size() const { return size_; }
  void append(std::string_view piece);
  void restart();

  /// Makes it the blob if its checksum is right, and deletes it if not.
  [[nodiscard]] bool finish();

 private:
  std::filesystem::path blob_;
  std::filesystem::path path_;
  FileVersion file_;
  FileDescriptor descriptor_;
  Checksum checksum_;
  std::int64_t size_ = 0;
};

}  // namespace treadle::hub
