#include <condition_variable>
#include <mutex>
#include <thread>
#include <unordered_set>

#include "base/fail.h"
#include "server/errors.h"
#include "server/http/connection.h"
#include "server/http/http.h"

namespace treadle::server {
namespace {

/// How many connections past the limit may be getting their 503 at one time. Any more are just closed.
constexpr std::size_t kMaxTurnedAway = 128;
/// Beast holds no longer header.
constexpr std::int64_t kMaxHeaderBytes = 64 << 10;

HttpOptions checked(HttpOptions options) {
  const HttpLimits& limits = options.limits;
  if (options.host.empty()) fail<ValueError>("the host is empty. Use 127.0.0.1, or 0.0.0.0 for every interface.");
  if (options.port < 0 || options.port > 65535) fail<ValueError>("the port must be 0 to 65535, not {}", options.port);
  const auto require_positive = [](std::int64_t value, std::string_view what) {
    if (value <= 0) fail<ValueError>("the limit on {} must be positive, not {}", what, value);
  };
  require_positive(limits.header_bytes, "headers");
  require_positive(limits.body_bytes, "a body");
  require_positive(limits.unsent_bytes, "unsent bytes");
  require_positive(limits.connections, "connections");
  require_positive(limits.idle.count(), "idle time");
  require_positive(options.handler_threads, "handler threads");
  if (limits.header_bytes > kMaxHeaderBytes) fail<ValueError>("the limit on headers is at most {}", kMaxHeaderBytes);
  return options;
}

}  // namespace

struct HttpServer::State {
  State(const HttpOptions& options, std::vector<Route> routes)
      : loop(options.host, options.port),
        router(std::move(routes), Guards(options, loop.on_loopback()), options.handler_threads),
        site{options.limits, loop,
             router,         options.metrics != nullptr ? *options.metrics : unread_metrics,
             body_bytes,     [this](Connection& connection) { forget(connection); }},
        open(site.metrics.gauge("treadle_http_connections", "Connections that are being served.")),
        thread([this] { run(); }) {}

  void run() {
    loop.run([this](std::unique_ptr<Socket> socket) { accept(std::move(socket)); });
    const std::lock_guard lock(mutex);
    has_stopped = true;
    stopped.notify_all();
  }

  void accept(std::unique_ptr<Socket> socket) {
    const auto connection = std::make_shared<Connection>(std::move(socket), site);
    if (std::ssize(served) < site.limits.connections) {
      connection->serve();
      served.insert(connection.get());
      open.add(1);
    } else if (turned_away.size() < kMaxTurnedAway) {
      const std::string message =
          fmt::format("the server is at its limit of {} connections. Try again shortly.", site.limits.connections);
      connection->turn_away(ApiError(503, message, "server_busy"));
      turned_away.insert(connection.get());
    }
  }

  void forget(Connection& connection) {
    if (served.erase(&connection) > 0) open.add(-1);
    turned_away.erase(&connection);
  }

  /// From any thread: stops accepting, and ends each connection in the given way.
  void stop(void (Connection::*end)()) {
    loop.post([this, end] {
      loop.stop_accepting();
      // A copy, since closing changes the sets.
      std::vector<Connection*> all(served.begin(), served.end());
      all.insert(all.end(), turned_away.begin(), turned_away.end());
      for (Connection* connection : all) (connection->*end)();
    });
  }

  Metrics unread_metrics;
  std::atomic<std::int64_t> body_bytes = 0;
  EventLoop loop;
  Router router;
  Site site;
  Gauge& open;
  // These two belong to the I/O thread.
  std::unordered_set<Connection*> served;
  std::unordered_set<Connection*> turned_away;

  std::mutex mutex;
  std::condition_variable stopped;
  bool has_stopped = false;
  std::jthread thread;
};

HttpServer::HttpServer(const HttpOptions& options, std::vector<Route> routes)
    : state_(std::make_unique<State>(checked(options), std::move(routes))) {}

HttpServer::~HttpServer() { state_->stop(&Connection::close); }

int HttpServer::port() const { return state_->loop.port(); }
std::string HttpServer::url() const { return "http://" + state_->loop.address(); }
bool HttpServer::on_loopback() const { return state_->loop.on_loopback(); }

void HttpServer::drain() { state_->stop(&Connection::drain); }

bool HttpServer::wait_until_drained(std::chrono::milliseconds timeout) {
  std::unique_lock lock(state_->mutex);
  return state_->stopped.wait_for(lock, timeout, [&] { return state_->has_stopped; });
}

}  // namespace treadle::server
