#include "hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <exception>

#include "base/ascii.h"
#include "base/environment.h"
#include "base/fail.h"
#include "base/files.h"
#include "base/log.h"

namespace treadle::hub {
namespace {

constexpr int kMaxRedirects = 10;
constexpr std::size_t kMaxHeaders = 256;
constexpr std::size_t kMaxIgnoredBytes = 1U << 24U;
constexpr long kBufferBytes = 1L << 18;

/// The scheme, the host and any port but the default; empty if `url` is not an address.
std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return "";
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_NO_DEFAULT_PORT);
    const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
    return lower_case(text == nullptr ? "" : text);
  };
  const std::string port = part(CURLUPART_PORT);
  return fmt::format("{}://{}{}{}", part(CURLUPART_SCHEME), part(CURLUPART_HOST), port.empty() ? "" : ":", port);
}

CURL* new_handle() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURL* curl = started == CURLE_OK ? curl_easy_init() : nullptr;
  if (curl == nullptr) fail<NetworkError>("libcurl could not be started");
  return curl;
}

Response received(CURL* curl) {
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  Response response{.status = static_cast<int>(status)};
  const auto after = [&](curl_header* header) { return curl_easy_nextheader(curl, CURLH_HEADER, -1, header); };
  for (curl_header* header = after(nullptr); header != nullptr && response.headers.size() < kMaxHeaders;
       header = after(header)) {
    response.headers.try_emplace(lower_case(header->name), header->value);
  }
  return response;
}

/// Passes a body to a sink. Exceptions wait here, since they cannot pass through libcurl.
struct Body {
  CURL* curl;
  const HttpClient::Sink* sink;
  const Heartbeat* heartbeat;
  std::optional<Response> response;
  std::exception_ptr error;
  std::size_t ignored_bytes = 0;

  static std::size_t write(char* data, std::size_t /*one*/, std::size_t bytes, void* self) noexcept {
    Body& body = *static_cast<Body*>(self);
    try {
      if (!body.response) body.response = received(body.curl);
      if (body.sink == nullptr || body.response->status / 100 != 2) {
        body.ignored_bytes += bytes;
        return body.ignored_bytes > kMaxIgnoredBytes ? 0 : bytes;
      }
      (*body.sink)(*body.response, {data, bytes});
      return bytes;
    } catch (...) {
      body.error = std::current_exception();
      return 0;
    }
  }

  /// libcurl calls this about once a second, even if nothing arrives.
  static int beat(void* self, curl_off_t /*to_get*/, curl_off_t /*got*/, curl_off_t /*to_send*/, curl_off_t /*sent*/) {
    Body& body = *static_cast<Body*>(self);
    try {
      if (!body.error) (*body.heartbeat)();
    } catch (...) {
      body.error = std::current_exception();
    }
    return body.error ? 1 : 0;
  }
};

[[noreturn]] void fail_transfer(CURLcode code, const char* detail, const std::string& origin) {
  const std::string message = fmt::format("the connection to {} failed: {}", origin,
                                          printable(*detail != '\0' ? detail : curl_easy_strerror(code)));
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
    fail<NetworkError>("{}. Check REQUESTS_CA_BUNDLE, CURL_CA_BUNDLE and SSL_CERT_FILE.", message);
  }
  throw TransientError(message);
}

void set_connection_options(CURL* curl, const Settings& settings, const std::string& url) {
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "treadle");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, kBufferBytes);
  if (!settings.ca_file.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, settings.ca_file.c_str());
  if (!settings.ca_folder.empty()) curl_easy_setopt(curl, CURLOPT_CAPATH, settings.ca_folder.c_str());
  // libcurl reads every proxy variable but this one, which in a CGI program the client can set.
  const std::optional<std::string> proxy = environment("HTTP_PROXY");
  if (proxy && url.starts_with("http://") && !environment("http_proxy") && !environment("REQUEST_METHOD")) {
    curl_easy_setopt(curl, CURLOPT_PROXY, proxy->c_str());
  }
}

bool describes_file(const Response& response) {
  return std::ranges::all_of(std::array{"x-repo-commit", "x-linked-etag", "x-linked-size"},
                             [&](const char* name) { return !response.header(name).empty(); });
}

}  // namespace

std::string_view Response::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

std::optional<std::int64_t> Response::number(std::string_view name) const {
  const std::string_view text = header(name);
  std::int64_t value = -1;
  const bool is_whole = std::from_chars(text.data(), text.data() + text.size(), value).ptr == text.data() + text.size();
  return is_whole && value >= 0 ? std::optional(value) : std::nullopt;
}

HttpClient::HttpClient(const Settings& settings)
    : settings_(settings), origin_(origin_of(settings.endpoint)), curl_(new_handle(), curl_easy_cleanup) {
  if (origin_.empty()) fail<ValueError>("HF_ENDPOINT is not a valid address");
}

Response HttpClient::head(const std::string& path) { return follow(path, 0, nullptr); }

Response HttpClient::get(const std::string& path, std::int64_t start, const Sink& sink) {
  return follow(path, start, &sink);
}

Response HttpClient::follow(const std::string& path, std::int64_t start, const Sink* sink) {
  std::string url = settings_.endpoint + path;
  Response earlier;
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    Response response = request(url, start, sink);
    for (const auto& [name, value] : earlier.headers) {
      if (name.starts_with("x-")) response.headers[name] = value;
    }
    const char* location = nullptr;
    curl_easy_getinfo(curl_.get(), CURLINFO_REDIRECT_URL, &location);
    if (location == nullptr || (sink == nullptr && describes_file(response))) return response;

    const std::string next = origin_of(location);
    if (!next.starts_with("https://") && !(next.starts_with("http://") && origin_of(url).starts_with("http://"))) {
      fail<NetworkError>("{} redirected to an address that is not HTTPS", origin_of(url));
    }
    url = location;
    earlier = std::move(response);
  }
  fail<NetworkError>("{} redirected more than {} times", origin_, kMaxRedirects);
}

Response HttpClient::request(const std::string& url, std::int64_t start, const Sink* sink) {
  CURL* curl = curl_.get();
  const std::string origin = origin_of(url);
  curl_easy_reset(curl);
  set_connection_options(curl, settings_, url);
  if (origin == origin_ && !settings_.token.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, settings_.token.c_str());
  }
  const auto timeout =
      static_cast<long>((sink == nullptr ? settings_.metadata_timeout : settings_.download_timeout).count());
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, timeout);
  if (sink == nullptr) {
    curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, timeout);
  } else {
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, timeout);
    if (start > 0) curl_easy_setopt(curl, CURLOPT_RANGE, fmt::format("{}-", start).c_str());
  }

  Body body{.curl = curl, .sink = sink, .heartbeat = &settings_.heartbeat};
  std::array<char, CURL_ERROR_SIZE> detail{};
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Body::write);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, &Body::beat);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &body);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, settings_.heartbeat ? 0L : 1L);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
  const CURLcode code = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 1L);
  if (body.error) std::rethrow_exception(body.error);
  if (code != CURLE_OK) fail_transfer(code, detail.data(), origin);

  Response response = received(curl);
  // The rest of the address may hold a signature.
  log(LogLevel::debug, "{} {}: {}", sink == nullptr ? "HEAD" : "GET", origin, response.status);
  return response;
}

std::string escape_path(std::string_view path) {
  std::string result;
  for (const char c : path) {
    const bool is_plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                          std::string_view("-._~/").find(c) != std::string_view::npos;
    result += is_plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return result;
}

}  // namespace treadle::hub
