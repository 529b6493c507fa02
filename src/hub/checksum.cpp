#include "hub/checksum.h"

#include <openssl/evp.h>

#include <array>
#include <utility>

#include "base/fail.h"

namespace treadle::hub {
namespace {

constexpr std::size_t kSha1Digits = 40;
constexpr std::size_t kSha256Digits = 64;

}  // namespace

Checksum::Checksum(std::string etag, std::int64_t file_bytes)
    : etag_(std::move(etag)), state_(nullptr, EVP_MD_CTX_free) {
  const bool is_git = etag_.size() == kSha1Digits;
  if ((!is_git && etag_.size() != kSha256Digits) || etag_.find_first_not_of("0123456789abcdef") != std::string::npos) {
    return;
  }
  state_.reset(EVP_MD_CTX_new());
  if (!state_ || EVP_DigestInit_ex(state_.get(), is_git ? EVP_sha1() : EVP_sha256(), nullptr) != 1) {
    fail<UnsupportedError>("OpenSSL offers no {} to check the download with", is_git ? "SHA-1" : "SHA-256");
  }
  if (is_git) {
    const std::string prefix = fmt::format("blob {}{}", file_bytes, '\0');
    add(std::as_bytes(std::span(prefix)));
  }
}

void Checksum::add(std::span<const std::byte> bytes) {
  if (state_) EVP_DigestUpdate(state_.get(), bytes.data(), bytes.size());
}

bool Checksum::matches() {
  if (!state_) return true;
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned length = 0;
  EVP_DigestFinal_ex(state_.get(), digest.data(), &length);
  std::string digits;
  for (const unsigned char byte : std::span(digest).first(length)) digits += fmt::format("{:02x}", byte);
  return digits == etag_;
}

}  // namespace treadle::hub
