#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/http/http.h"

namespace treadle::server {

/// One answer on its way from a Responder, on any thread, to a connection, on the I/O thread.
class Exchange {
 public:
  /// What the connection has not yet taken.
  struct Output {
    std::optional<Response> head;  ///< With its body, unless the answer is a stream.
    bool is_stream = false;
    std::string events;
    bool complete = false;
  };

  /// `wake` tells the connection that there is something to take. It is called under a lock, and never after
  /// disconnect().
  Exchange(std::int64_t unsent_limit, std::function<void()> wake);

  // ---- For the Responder, which has their contracts ----

  void send(Response response);
  /// Starts the stream if need be. `text` is one event, or nothing.
  bool stream(std::string_view text, bool last);
  void fail(const std::exception& error);
  /// Whether the client still waits for the end of its answer.
  bool is_open() const;
  bool connected() const;
  void on_disconnect(std::function<void()> callback);

  // ---- For the connection ----

  Output take();
  /// Whether the client is too far behind, and must be dropped.
  bool overflowed() const;
  void disconnect();

 private:
  enum class Stage : std::uint8_t { open, complete, overflowed, disconnected };
  using Lock = std::unique_lock<std::mutex>;

  /// Wakes the connection, and unlocks.
  void publish(Lock lock, bool last);

  mutable std::mutex mutex_;
  Stage stage_ = Stage::open;
  Output output_;
  std::int64_t unsent_ = 0;
  std::int64_t unsent_limit_;
  bool woken_ = false;
  std::function<void()> wake_;
  std::vector<std::function<void()>> on_disconnect_;
};

}  // namespace treadle::server
