#include "server/http/transport.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

#include "base/ascii.h"
#include "base/fail.h"
#include "base/files.h"
#include "base/log.h"
#include "server/errors.h"
#include "server/http/message.h"

namespace treadle::server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

// The default executor erases its type, which costs much time to compile.
using Executor = asio::io_context::executor_type;
using TcpSocket = asio::basic_stream_socket<tcp, Executor>;
using Acceptor = asio::basic_socket_acceptor<tcp, Executor>;
using Clock = std::chrono::steady_clock;
using Timer = asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor>;

std::string address_text(const tcp::endpoint& endpoint) {
  const std::string address = endpoint.address().to_string();
  return fmt::format("{}:{}", endpoint.address().is_v6() ? "[" + address + "]" : address, endpoint.port());
}

/// Of a name's addresses, the first in IPv4, which more clients reach.
tcp::endpoint resolve(asio::io_context& context, std::string_view host, int port) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  error_code error;
  const auto found = asio::ip::basic_resolver<tcp, Executor>(context).resolve(
      host, std::to_string(port), asio::ip::resolver_base::numeric_service, error);
  if (error) fail<NetworkError>("cannot listen on {}: {}", printable(host), error.message());
  const auto ipv4 = std::find_if(found.begin(), found.end(), [](auto& e) { return e.endpoint().address().is_v4(); });
  return (ipv4 != found.end() ? ipv4 : found.begin())->endpoint();
}

class AsioSocket final : public Socket {
 public:
  explicit AsioSocket(TcpSocket socket) : socket_(std::move(socket)), timer_(socket_.get_executor()) {
    // A token goes out at once. The kernel holds little that is unsent, so that a slow reader's progress shows.
    set_tcp_option(TCP_NODELAY, 1);
    set_tcp_option(TCP_NOTSENT_LOWAT, 64 << 10);
  }

  std::string peer() const override {
    error_code ignored;
    return address_text(socket_.remote_endpoint(ignored));
  }

  void read_some(std::span<char> buffer, Moved done) override {
    socket_.async_read_some(asio::mutable_buffer(buffer.data(), buffer.size()), Completion{std::move(done)});
  }

  void write_some(std::string_view bytes, Moved done) override {
    socket_.async_write_some(asio::const_buffer(bytes.data(), bytes.size()), Completion{std::move(done)});
  }

  void start_timer(std::chrono::milliseconds delay, std::function<void()> expired) override {
    timer_.expires_after(delay);
    // It is too late to cancel a wait whose callback is already queued, so each has a number.
    timer_.async_wait([this, wait = ++waits_, expired = std::move(expired)](const error_code& error) {
      if (!error && wait == waits_) expired();
    });
  }

  void stop_timer() override {
    ++waits_;
    timer_.cancel();
  }

  void end_output() override { ::shutdown(socket_.native_handle(), SHUT_WR); }

  void close() override {
    stop_timer();
    error_code ignored;
    std::ignore = socket_.close(ignored);
  }

 private:
  struct Completion {
    Moved done;
    void operator()(const error_code& error, std::size_t count) const { done(error ? 0 : count); }
  };

  void set_tcp_option(int name, int value) {
    ::setsockopt(socket_.native_handle(), IPPROTO_TCP, name, &value, sizeof value);
  }

  TcpSocket socket_;
  Timer timer_;
  std::uint64_t waits_ = 0;
};

}  // namespace

struct RequestParser::State {
  /// Takes the head, or as much of the body as there is. Returns the number of bytes used.
  std::size_t put(std::string& input) {
    if (input.empty()) return 0;
    error_code error;
    const std::size_t used = parser.put(asio::const_buffer(input.data(), input.size()), error);
    input.erase(0, used);
    if (error == http::error::header_limit) refuse_long_head();
    if (error && error != http::error::need_more)
      throw ApiError(400, "the request is not HTTP/1.1: " + error.message());
    return used;
  }

  [[noreturn]] void refuse_long_head() const {
    throw ApiError(431, fmt::format("the request's headers are larger than the limit of {} bytes", header_bytes));
  }

  http::request_parser<http::string_body> parser;
  std::size_t header_bytes = 0;
  std::size_t head_used = 0;
};

RequestParser::RequestParser(std::int64_t header_bytes) : state_(std::make_unique<State>()) {
  state_->header_bytes = header_bytes;
  state_->parser.header_limit(header_bytes);
  // The caller checks the body's size, once it knows who is asking.
  state_->parser.body_limit(std::numeric_limits<std::uint64_t>::max());
}

RequestParser::~RequestParser() = default;

bool RequestParser::read_head(std::string& input, RequestHead& head) {
  auto& parser = state_->parser;
  // Beast's own limit starts again with each piece.
  state_->head_used += state_->put(input);
  if (state_->head_used + (parser.is_header_done() ? 0 : input.size()) > state_->header_bytes) {
    state_->refuse_long_head();
  }
  if (!parser.is_header_done()) return false;

  const auto& message = parser.get();
  head = {.method = message.method_string(),
          .target = message.target(),
          .is_http_1_0 = message.version() == 10,
          .keep_alive = parser.keep_alive(),
          .content_length = parser.content_length().value_or(0)};
  for (const auto& field : message) head.headers.emplace_back(lower_case(field.name_string()), field.value());
  parser.eager(true);
  return true;
}

void RequestParser::read_body(std::string& input) {
  while (!done() && state_->put(input) > 0) {
  }
  if (!done() && input.size() > state_->header_bytes) state_->refuse_long_head();
}

std::string& RequestParser::body() { return state_->parser.get().body(); }

bool RequestParser::done() const { return state_->parser.is_done(); }

std::string_view reason_phrase(int status) { return http::obsolete_reason(static_cast<http::status>(status)); }

struct EventLoop::State {
  void accept() {
    acceptor.async_accept(incoming, [this](const error_code& error) {
      if (!acceptor.is_open()) return;
      if (error) return accept_later(error);
      TcpSocket socket = std::move(incoming);
      accept();
      accepted(std::make_unique<AsioSocket>(std::move(socket)));
    });
  }

  /// When file descriptors have run out, trying again at once would spin.
  void accept_later(const error_code& error) {
    log(LogLevel::warning, "cannot accept a connection: {}", error.message());
    pause.expires_after(std::chrono::milliseconds(500));
    pause.async_wait([this](const error_code& /*error*/) { accept(); });
  }

  asio::io_context context{1};
  Acceptor acceptor{context};
  TcpSocket incoming{context};
  Timer pause{context};
  Accepted accepted;
  tcp::endpoint endpoint;
  std::string address;
};

EventLoop::EventLoop(const std::string& host, int port) : state_(std::make_unique<State>()) {
  const tcp::endpoint wanted = resolve(state_->context, host, port);
  Acceptor& acceptor = state_->acceptor;
  try {
    acceptor.open(wanted.protocol());
    acceptor.set_option(Acceptor::reuse_address(true));
    acceptor.bind(wanted);
    acceptor.listen();
    state_->endpoint = acceptor.local_endpoint();
  } catch (const boost::system::system_error& error) {
    fail<NetworkError>("cannot listen on {}: {}", address_text(wanted),
                       error.code() == asio::error::address_in_use
                           ? "the port is in use. Stop the program that holds it, or choose another port."
                           : error.code().message());
  }
  state_->address = address_text(state_->endpoint);
}

EventLoop::~EventLoop() = default;

int EventLoop::port() const { return state_->endpoint.port(); }
const std::string& EventLoop::address() const { return state_->address; }
bool EventLoop::on_loopback() const { return state_->endpoint.address().is_loopback(); }

void EventLoop::run(Accepted accepted) {
  state_->accepted = std::move(accepted);
  state_->accept();
  while (!state_->context.stopped()) {
    try {
      state_->context.run();
    } catch (const std::exception& error) {
      log(LogLevel::warning, "a connection failed: {}", printable(error.what()));
    }
  }
}

void EventLoop::stop_accepting() {
  error_code ignored;
  std::ignore = state_->acceptor.close(ignored);
  std::ignore = state_->incoming.close(ignored);
  state_->pause.cancel();
}

void EventLoop::post(std::function<void()> task) { asio::post(state_->context, std::move(task)); }

}  // namespace treadle::server
