#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

struct evp_md_ctx_st;

namespace treadle::hub {

/// Checks content against its ETag. The hub's is the SHA-256 of a large file, and Git's SHA-1 of a small one.
class Checksum {
 public:
  Checksum(std::string etag, std::int64_t file_bytes);

  void add(std::span<const std::byte> bytes);

  /// Call it once, at the end. True also if the ETag is not a hash, as on some mirrors.
  bool matches();

 private:
  std::string etag_;
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> state_;
};

}  // namespace treadle::hub
