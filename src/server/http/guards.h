#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "server/http/http.h"

namespace treadle::server {

/// Decides who may call the server. Each check throws an ApiError, whose message never holds a key.
class Guards {
 public:
  /// Throws a ValueError for a key or an origin that no request could match.
  Guards(const HttpOptions& options, bool on_loopback);

  /// On loopback, refuses the name of any other host. A web page that points its own name at 127.0.0.1 would otherwise
  /// be of the server's origin.
  void check_host(const Request& request) const;

  /// Refuses the pages of other origins, unless they are allowed. Returns the headers that let such a page read the
  /// answer, or none.
  Headers check_origin(const Request& request) const;

  /// The time that it takes tells nothing of the keys.
  void check_key(const Request& request) const;

 private:
  using Digest = std::array<unsigned char, 32>;

  static Digest digest_of(std::string_view key);
  bool is_key(std::string_view candidate) const;

  std::vector<Digest> keys_;
  std::vector<std::string> origins_;
  std::vector<std::string> hosts_;
};

}  // namespace treadle::server
