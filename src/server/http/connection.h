#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "server/http/exchange.h"
#include "server/http/router.h"
#include "server/http/transport.h"
#include "server/metrics.h"

namespace treadle::server {

class Connection;

/// What the connections of a server share.
struct Site {
  HttpLimits limits;
  EventLoop& loop;
  Router& router;
  Metrics& metrics;
  std::atomic<std::int64_t>& body_bytes;
  std::function<void(Connection&)> on_close;
};

/// One client's requests and their answers, one after another, on the I/O thread. A read is always pending, so a
/// disconnect shows at once, and that read's callback keeps the connection alive.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(std::unique_ptr<Socket> socket, const Site& site);

  void serve();
  /// Instead of serve(): answers with `error`, whatever the client asks.
  void turn_away(const std::exception& error);
  /// Closes now if no request has begun, and otherwise after its answer.
  void drain();
  void close();

 private:
  enum class Stage : std::uint8_t { idle, head, body, answer, linger, closed };

  /// All that is kept of the current request.
  struct Turn {
    explicit Turn(std::int64_t header_bytes) : parser(header_bytes) {}

    RequestParser parser;
    RequestHead head;
    Request request;
    Admission admission;
    std::unique_ptr<BodyShare> share;
    std::shared_ptr<Exchange> exchange;
    std::chrono::steady_clock::time_point start;
    int status = 0;
    bool complete = false;  ///< The answer's last bytes have been taken from the exchange.
  };

  void await_request();
  void read();
  void on_read(std::size_t count);
  void parse();
  void on_head();
  void read_body();

  std::shared_ptr<Exchange> begin_answer();
  void send_output();
  std::string frame(Exchange::Output output);
  void write();
  void on_written(std::size_t count);
  void end_answer();
  void record(int status) const;

  void set_deadline(std::chrono::milliseconds delay);
  void note_progress(std::size_t bytes);
  void on_deadline();
  void drop_slow_reader();

  std::unique_ptr<Socket> socket_;
  const Site& site_;
  std::string peer_;
  Stage stage_ = Stage::idle;
  std::optional<Turn> turn_;
  bool is_last_request_ = false;
  bool has_discarded_input_ = false;
  std::array<char, 16 << 10> buffer_;
  std::string input_;   // Read, and not yet parsed.
  std::string output_;  // Empty unless a write is pending.
  std::size_t written_ = 0;
  std::size_t progress_ = 0;  // Bytes moved since the deadline was set.
};

}  // namespace treadle::server
