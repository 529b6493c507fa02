#pragma once

// The HTTP server, as its routes see it. docs/server-limits.md describes what it refuses before a handler is called.

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace treadle::server {

class Exchange;
class Metrics;

using Headers = std::vector<std::pair<std::string, std::string>>;

/// Its text is as the client sent it, and need not be UTF-8.
struct Request {
  std::string method;
  std::string path;   ///< Percent-decoded.
  std::string query;  ///< What follows the question mark, not decoded.
  Headers headers;    ///< With lower-case names.
  std::string body;

  /// The first header of this lower-case name.
  std::optional<std::string_view> header(std::string_view name) const;
  /// The decoded value of the query's first parameter of this name.
  std::optional<std::string> parameter(std::string_view name) const;
};

struct Response {
  int status = 200;
  std::string body;
  std::string content_type = "application/json";
  Headers headers;  ///< Any others, apart from those of length, connection and origin.
};

/// Answers one request, either whole or as a stream of server-sent events. It is a handle: copy it, keep it after the
/// handler has returned, and call it from any thread, even when the server is gone. No call waits for the client, and
/// all do nothing once the answer is complete or the client has left. If the last copy goes before then, the client
/// gets an error.
class Responder {
 public:
  explicit Responder(std::shared_ptr<Exchange> exchange);

  /// The whole answer. A ValueError if a stream has begun, or a header holds a line break.
  void send(Response response) const;
  void send_json(std::string body) const { send({.body = std::move(body)}); }

  /// Sends `data` as one event, and before the first the headers of a stream. False if the client has left, or is now
  /// dropped for being too far behind.
  bool send_event(std::string_view data) const;
  /// Ends the stream. It does not send "[DONE]".
  void finish() const;

  /// Answers with error_response(error). In a stream, that body is the last event.
  void fail(const std::exception& error) const;
  void fail(const std::exception_ptr& error) const;

  /// False once the client has left, or has been dropped, before the answer was complete.
  bool connected() const;
  /// Adds a function to call, once, when that happens. It runs on the I/O thread, so it must be quick; or within this
  /// call, if the client has left already. No other call of a Responder runs it. It is released when the answer is
  /// complete.
  void on_disconnect(std::function<void()> callback) const;

 private:
  struct Owner;
  std::shared_ptr<Owner> owner_;
};

/// The request lives only for the call. What a handler throws goes to Responder::fail().
using Handler = std::function<void(const Request&, const Responder&)>;

struct Route {
  std::string method;  ///< "GET", which also serves HEAD, or "POST".
  std::string path;    ///< A final '*' stands for any text. The first route that matches is taken.
  Handler handler;
  /// It never waits or works for long. Quick routes have a thread of their own, so no slow one holds them up.
  bool quick = false;
  /// It needs no API key.
  bool open = false;
};

struct HttpLimits {
  std::int64_t header_bytes = 32 << 10;
  std::int64_t body_bytes = 16 << 20;
  /// Of all the bodies together that are arriving or waiting for a handler. Never less than `body_bytes`.
  std::int64_t all_body_bytes = 256 << 20;
  /// How far the reader of a stream may fall behind.
  std::int64_t unsent_bytes = 4 << 20;
  int connections = 512;
  /// For a request to begin, then for its headers, and for each 64 KiB of a body to arrive or of an answer to be read.
  /// The time that an answer takes to compute has no limit.
  std::chrono::milliseconds idle = std::chrono::seconds(60);
};

struct HttpOptions {
  std::string host = "127.0.0.1";  ///< An IPv4 or IPv6 address, or a name.
  int port = 8080;                 ///< 0 takes a free one.
  /// Any one of them lets a request in. With none, all are let in.
  std::vector<std::string> api_keys;
  /// The other origins whose pages may call the server, such as "https://app.example.com". "*" allows all.
  std::vector<std::string> allowed_origins;
  /// The names other than loopback's that a Host header may hold on loopback, as behind a proxy. "*" allows all.
  std::vector<std::string> allowed_hosts;
  HttpLimits limits;
  int handler_threads = 4;  ///< For the routes that are not quick.
  /// If set, gets the counts of connections and requests, and must outlive the server.
  Metrics* metrics = nullptr;
};

/// Serves on threads of its own, which inherit the signal mask of the one that makes it.
class HttpServer {
 public:
  /// It is listening on return. Throws a NetworkError if it cannot, or a ValueError for an option that makes no sense.
  HttpServer(const HttpOptions& options, std::vector<Route> routes);
  /// Drops the clients that are left, and waits for the handlers that are running.
  ~HttpServer();

  int port() const;
  /// Such as "http://127.0.0.1:8080" or "http://[::1]:8080".
  std::string url() const;
  bool on_loopback() const;

  /// Stops accepting, closes idle connections, and closes each of the others after its answer. Returns at once.
  void drain();
  /// After drain(): waits for the last connection to close. False if `timeout` passes first.
  bool wait_until_drained(std::chrono::milliseconds timeout);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace treadle::server
