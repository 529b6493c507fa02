#pragma once

// All that the server takes from Boost: Beast's parser, and Asio's sockets. They are slow to compile, so transport.cpp
// alone includes them. Everything here but EventLoop::post() belongs to the I/O thread, where all callbacks run.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "server/http/http.h"

namespace treadle::server {

/// A request before its body.
struct RequestHead {
  std::string method;
  std::string target;
  Headers headers;  ///< With lower-case names.
  bool is_http_1_0 = false;
  bool keep_alive = false;
  std::uint64_t content_length = 0;  ///< 0 if the body is chunked.
};

/// Reads one request. Both functions remove what they use from the front of `input`, and throw an ApiError for what is
/// not HTTP. Neither leaves more than `header_bytes` there while it waits for the rest.
class RequestParser {
 public:
  explicit RequestParser(std::int64_t header_bytes);
  ~RequestParser();

  /// False if it needs more.
  bool read_head(std::string& input, RequestHead& head);
  /// Adds to body().
  void read_body(std::string& input);

  std::string& body();
  bool done() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Such as "Not Found".
std::string_view reason_phrase(int status);

/// An accepted connection, with one timer. It must outlive its callbacks, and no call runs one before it returns.
class Socket {
 public:
  /// Takes the number of bytes moved: 0 if the connection has ended.
  using Moved = std::function<void(std::size_t)>;

  virtual ~Socket() = default;

  /// The client's address and port.
  virtual std::string peer() const = 0;
  virtual void read_some(std::span<char> buffer, Moved done) = 0;
  virtual void write_some(std::string_view bytes, Moved done) = 0;
  /// Replaces the timer's earlier setting.
  virtual void start_timer(std::chrono::milliseconds delay, std::function<void()> expired) = 0;
  virtual void stop_timer() = 0;
  /// Tells the client that no more will come.
  virtual void end_output() = 0;
  /// Ends what is pending, and stops the timer.
  virtual void close() = 0;
};

/// A listening socket, and the loop that runs the callbacks of its connections.
class EventLoop {
 public:
  using Accepted = std::function<void(std::unique_ptr<Socket>)>;

  /// Throws a NetworkError if it cannot listen.
  EventLoop(const std::string& host, int port);
  ~EventLoop();

  int port() const;
  /// Such as "127.0.0.1:8080" or "[::1]:8080".
  const std::string& address() const;
  bool on_loopback() const;

  /// Returns when it no longer accepts, and no callback is pending.
  void run(Accepted accepted);
  void stop_accepting();
  void post(std::function<void()> task);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace treadle::server
