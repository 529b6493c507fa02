#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace treadle {

/// A run of memory. A back end derives from this to keep its own handle.
class Buffer {
 public:
  /// `host` is null if the host cannot address the memory.
  Buffer(std::int64_t bytes, std::byte* host) : bytes_(bytes), host_(host) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer() = default;

  /// Unique in the process and never reused, unlike the address.
  std::uint64_t id() const { return id_; }

  std::int64_t bytes() const { return bytes_; }
  std::byte* host() const { return host_; }

  bool is_read_only() const { return read_only_; }
  void make_read_only() { read_only_ = true; }

  /// Rises with each write in place, so that whoever saved a value can tell that it has gone.
  std::uint64_t version() const { return version_.load(std::memory_order_relaxed); }
  void note_write() { version_.fetch_add(1, std::memory_order_relaxed); }

  /// Says that a range will not be read again soon. A mapped file gives its pages back; the content stays readable.
  virtual void evict(std::int64_t /*offset*/, std::int64_t /*bytes*/) const {}

 private:
  static std::uint64_t next_id();

  std::uint64_t id_ = next_id();
  std::int64_t bytes_;
  std::byte* host_;
  bool read_only_ = false;
  std::atomic<std::uint64_t> version_ = 0;
};

/// A place in a buffer that somebody else keeps alive.
struct Address {
  Buffer* buffer = nullptr;
  std::int64_t offset = 0;

  std::byte* host() const { return buffer->host() + offset; }
};

/// How memory will be used, which decides how it is best obtained.
enum class MemoryUse : std::uint8_t {
  whole,    ///< all of it, soon
  gradual,  ///< part by part, if ever: it should cost nothing until it is touched
};

/// Host memory aligned to 64 bytes. Throws MemoryError.
std::shared_ptr<Buffer> allocate_host_buffer(std::int64_t bytes, MemoryUse use);

}  // namespace treadle
