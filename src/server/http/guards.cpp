#include "server/http/guards.h"

#include <arpa/inet.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>

#include "base/ascii.h"
#include "base/fail.h"
#include "base/files.h"
#include "server/errors.h"
#include "server/http/message.h"

namespace treadle::server {
namespace {

bool allows(const std::vector<std::string>& list, std::string_view name) {
  return std::ranges::any_of(list, [&](const std::string& entry) { return entry == "*" || entry == name; });
}

/// In lower case, without its port.
std::string host_name(std::string_view host) {
  const std::size_t last = host.find_last_not_of("0123456789");
  return lower_case(last != std::string_view::npos && host[last] == ':' ? host.substr(0, last) : host);
}

bool is_loopback(const std::string& name) {
  in_addr address{};
  if (inet_pton(AF_INET, name.c_str(), &address) == 1) return name.starts_with("127.");
  return name == "localhost" || name.ends_with(".localhost") || name == "[::1]";
}

/// As a browser writes it.
std::string checked_origin(std::string_view given) {
  std::string origin = lower_case(given);
  if (origin == "*") return origin;
  if (origin.ends_with('/')) origin.pop_back();
  const std::size_t scheme = origin.find("://");
  if (scheme == std::string::npos || origin.find_first_of("/*, ", scheme + 3) != std::string::npos) {
    fail<ValueError>("'{}' is not an origin, such as https://app.example.com:8443, or *", printable(given));
  }
  if (origin.starts_with("http:") && origin.ends_with(":80")) origin.resize(origin.size() - 3);
  if (origin.starts_with("https:") && origin.ends_with(":443")) origin.resize(origin.size() - 4);
  return origin;
}

std::string_view bearer_token(std::string_view authorization) {
  constexpr std::string_view kScheme = "bearer ";
  if (lower_case(authorization.substr(0, kScheme.size())) != kScheme) return {};
  return authorization.substr(std::min(authorization.find_first_not_of(' ', kScheme.size()), authorization.size()));
}

}  // namespace

Guards::Guards(const HttpOptions& options, bool on_loopback) : hosts_{on_loopback ? lower_case(options.host) : "*"} {
  for (const std::string& key : options.api_keys) {
    if (key.empty() || !std::ranges::all_of(key, [](char c) { return c > ' ' && c <= '~'; })) {
      fail<ValueError>("an API key must be one or more visible ASCII characters, with no space");
    }
    keys_.push_back(digest_of(key));
  }
  for (const std::string& origin : options.allowed_origins) origins_.push_back(checked_origin(origin));
  for (const std::string& host : options.allowed_hosts) hosts_.push_back(host_name(host));
}

void Guards::check_host(const Request& request) const {
  // Only HTTP/1.0 may leave it out, and no browser does.
  const std::string name = host_name(request.header("host").value_or("localhost"));
  if (is_loopback(name) || allows(hosts_, name)) return;
  throw ApiError(403, fmt::format("the server listens on loopback, and '{}' is not an allowed host", printable(name)),
                 "host_not_allowed");
}

Headers Guards::check_origin(const Request& request) const {
  const std::optional<std::string_view> given = request.header("origin");
  if (!given) return {};
  const std::string origin = lower_case(*given);
  const std::string host = lower_case(request.header("host").value_or(""));
  // A proxy in front may add TLS.
  if (origin == "http://" + host || origin == "https://" + host) return {};
  if (!allows(origins_, origin)) {
    throw ApiError(403, fmt::format("'{}' is not an allowed origin", printable(origin)), "origin_not_allowed");
  }
  return {{"Access-Control-Allow-Origin", std::string(*given)},
          {"Access-Control-Expose-Headers", "Retry-After"},
          {"Vary", "Origin"}};
}

void Guards::check_key(const Request& request) const {
  if (keys_.empty()) return;
  const std::string_view bearer = bearer_token(request.header("authorization").value_or(""));
  const std::string_view plain = request.header("x-api-key").value_or("");
  if (is_key(bearer) || is_key(plain)) return;
  const bool is_missing = bearer.empty() && plain.empty();
  throw ApiError(401, is_missing ? "send the API key, as 'Authorization: Bearer KEY'" : "the API key is wrong",
                 "invalid_api_key");
}

Guards::Digest Guards::digest_of(std::string_view key) {
  Digest digest{};
  if (SHA256(reinterpret_cast<const unsigned char*>(key.data()), key.size(), digest.data()) == nullptr) {
    fail<Error>("OpenSSL cannot compute SHA-256");
  }
  return digest;
}

bool Guards::is_key(std::string_view candidate) const {
  // Digests are all of one length, so not even a key's length shows.
  const Digest digest = digest_of(candidate);
  return std::ranges::count_if(
             keys_, [&](const Digest& key) { return CRYPTO_memcmp(key.data(), digest.data(), key.size()) == 0; }) > 0;
}

}  // namespace treadle::server
