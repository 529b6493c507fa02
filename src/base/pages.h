#pragma once

#include <cstddef>
#include <cstdint>

namespace treadle {

/// Address space from the operating system, which takes up memory only where it is touched.
class Pages {
 public:
  /// `huge` asks for large pages, which fault less often but are each committed whole. Throws MemoryError.
  Pages(std::int64_t bytes, bool huge);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  std::byte* data() const { return data_; }
  std::int64_t bytes() const { return bytes_; }

 private:
  std::int64_t bytes_;
  void* mapping_;
  std::size_t mapped_bytes_;
  std::byte* data_;
};

}  // namespace treadle
