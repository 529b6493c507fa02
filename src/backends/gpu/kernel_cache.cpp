// An entry is named by the hash of its key. It holds the key, so that equal hashes do no harm, then the binary, then
// the hash of both.

#include "backends/gpu/kernel_cache.h"

#include <cstdint>
#include <system_error>

#include "base/environment.h"
#include "base/fail.h"
#include "base/files.h"
#include "base/output_file.h"

namespace treadle::gpu {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kHashDigits = 16;

/// 64-bit FNV-1a, in hexadecimal.
std::string hash_of(std::string_view text) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001B3;
  return fmt::format("{:0{}x}", hash, kHashDigits);
}

}  // namespace

std::optional<fs::path> KernelCache::default_folder() {
  // The XDG specification says to ignore a relative path.
  fs::path caches = environment("XDG_CACHE_HOME").value_or("");
  if (!caches.is_absolute()) caches = fs::path(environment("HOME").value_or("")) / ".cache";
  if (!caches.is_absolute()) return std::nullopt;
  return caches / "treadle" / "kernels";
}

std::string KernelCache::key_of(std::string_view source) const {
  return fmt::format("{} {}\n{}\n{}", identity_.size(), source.size(), identity_, source);
}

std::optional<std::vector<std::byte>> KernelCache::find(std::string_view source) const {
  const std::string key = key_of(source);
  std::string entry;
  try {
    entry = read_file(folder_ / hash_of(key));
  } catch (const Error&) {
    return std::nullopt;
  }
  if (entry.size() < key.size() + kHashDigits || !entry.starts_with(key)) return std::nullopt;
  const std::string_view content(entry.data(), entry.size() - kHashDigits);
  if (!entry.ends_with(hash_of(content))) return std::nullopt;
  const std::span<const std::byte> binary = std::as_bytes(std::span(content.substr(key.size())));
  return std::vector(binary.begin(), binary.end());
}

void KernelCache::store(std::string_view source, std::span<const std::byte> binary) const {
  const std::string key = key_of(source);
  std::string content = key;
  content.append(reinterpret_cast<const char*>(binary.data()), binary.size());
  // If this fails, so does the write, which says why.
  std::error_code ignored;
  fs::create_directories(folder_, ignored);
  write_file(folder_ / hash_of(key), content + hash_of(content));
}

}  // namespace treadle::gpu
