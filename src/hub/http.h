#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "hub/settings.h"
#include "treadle/error.h"

namespace treadle::hub {

/// A failure that another try may not meet.
class TransientError : public NetworkError {
 public:
  explicit TransientError(const std::string& message, std::chrono::seconds retry_after = {})
      : NetworkError(message), retry_after_(retry_after) {}

  /// How long the server asked to be left alone.
  std::chrono::seconds retry_after() const { return retry_after_; }

 private:
  std::chrono::seconds retry_after_;
};

struct Response {
  int status = 0;
  /// By lower-case name. The hub's own (`x-...`) are kept from the first redirect that had them.
  std::map<std::string, std::string, std::less<>> headers;

  /// Empty if absent.
  std::string_view header(std::string_view name) const;
  /// Nothing unless the header is a whole number that is not negative.
  std::optional<std::int64_t> number(std::string_view name) const;
};

/// Makes requests of the endpoint over connections that it keeps. It follows redirects by itself, so as to send the
/// token to the endpoint's own scheme, host and port only. A status is never an error here; failing to get one is a
/// NetworkError.
class HttpClient {
 public:
  /// Takes each piece of the body of a successful response.
  using Sink = std::function<void(const Response&, std::string_view piece)>;

  /// Keeps a reference to `settings`.
  explicit HttpClient(const Settings& settings);

  /// The endpoint's scheme, host and port, for messages.
  const std::string& origin() const { return origin_; }

  /// `path` starts with a slash and is already escaped. Stops at a redirect that describes the file in full.
  Response head(const std::string& path);

  /// Asks for the bytes from `start` on.
  Response get(const std::string& path, std::int64_t start, const Sink& sink);

 private:
  Response follow(const std::string& path, std::int64_t start, const Sink* sink);
  Response request(const std::string& url, std::int64_t start, const Sink* sink);

  const Settings& settings_;
  std::string origin_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

/// Percent-encodes all but slashes and the characters that a URL never reserves.
std::string escape_path(std::string_view path);

}  // namespace treadle::hub
