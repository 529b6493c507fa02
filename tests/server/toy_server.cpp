// An HTTP server with no model, whose routes answer, wait or misbehave on demand. Its arguments are NAME=VALUE. It
// prints its URL, and then obeys the lines of standard input, ending each reply with an empty line.

#include <condition_variable>
#include <iostream>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "server/errors.h"
#include "server/http/http.h"
#include "server/metrics.h"

namespace treadle::server {
namespace {

class Toy {
 public:
  Metrics& metrics() { return metrics_; }

  std::vector<Route> routes() {
    using In = const Request&;
    using Out = const Responder&;
    return {
        {"GET", "/health", [](In, Out out) { out.send_json("{}"); }, true, true},
        {"POST", "/quick", [](In, Out out) { out.send_json("{}"); }, true, false},
        {"POST", "/echo", [](In in, Out out) { out.send({.body = in.body, .content_type = "text/plain"}); }},
        {"POST", "/json", [](In in, Out out) { out.send_json(parse_body(in).dump()); }},
        {"GET", "/path/*", [](In in, Out out) { out.send({.body = in.path + ' ' + in.query}); }},
        {"GET", "/header/*", [](In in, Out out) { out.send({.headers = {{"X-Path", in.path}}}); }},
        {"GET", "/large", [](In in, Out out) { out.send({.body = std::string(std::stoul(in.query), 'x')}); }},
        {"GET", "/events", send_events},
        {"GET", "/forget", [](In, Out) {}},
        {"GET", "/hold", [this](In in, Out out) { hold(in, out); }},
        {"GET", "/block", [this](In, Out out) { block(out); }},
    };
  }

  /// Sends an event of 50,000 bytes on each stream that is held.
  void feed() {
    const std::lock_guard lock(mutex_);
    for (const auto& held : held_) {
      if (!held.first.send_event(std::string(50'000 - 8, 'x'))) count("refused_events");
    }
  }

  /// Answers the requests that are held or blocked.
  void release() {
    const std::lock_guard lock(mutex_);
    for (const auto& [responder, is_stream] : std::exchange(held_, {})) {
      if (is_stream) {
        responder.send_event("last");
        responder.finish();
      } else {
        responder.send_json("\"released\"");
      }
    }
    is_released_ = true;
    released_.notify_all();
  }

 private:
  static void send_events(const Request& request, const Responder& responder) {
    responder.send_event("one");
    if (request.query == "fail") throw ValueError("it broke");
    if (request.query == "forget") return;
    if (request.query == "large") responder.send_event(std::string(1 << 20, 'x'));
    responder.send_event("two\r\n\ndata: lines");
    responder.finish();
    responder.send_event("too late");
  }

  void count(std::string_view name) { metrics_.counter(name, "For tests.").add(); }

  void watch(const Responder& responder) {
    responder.on_disconnect([this] { count("left"); });
  }

  void hold(const Request& request, const Responder& responder) {
    watch(responder);
    const bool is_stream = request.query == "stream";
    if (is_stream) responder.send_event("first");
    const std::lock_guard lock(mutex_);
    held_.emplace_back(responder, is_stream);
    count("held");
  }

  void block(const Responder& responder) {
    std::unique_lock lock(mutex_);
    count("blocked");
    released_.wait(lock, [&] { return is_released_; });
    watch(responder);
    responder.send_json("\"released\"");
  }

  Metrics metrics_;
  std::mutex mutex_;
  std::condition_variable released_;
  bool is_released_ = false;
  std::vector<std::pair<Responder, bool>> held_;
};

void set_option(HttpOptions& options, const std::string& argument) {
  const std::string name = argument.substr(0, argument.find('='));
  const std::string value = argument.substr(name.size() + 1);
  if (name == "host") options.host = value;
  if (name == "port") options.port = std::stoi(value);
  if (name == "key") options.api_keys.push_back(value);
  if (name == "origin") options.allowed_origins.push_back(value);
  if (name == "threads") options.handler_threads = std::stoi(value);
  if (name == "body_bytes") options.limits.body_bytes = std::stoi(value);
  if (name == "all_body_bytes") options.limits.all_body_bytes = std::stoi(value);
  if (name == "unsent_bytes") options.limits.unsent_bytes = std::stoi(value);
  if (name == "connections") options.limits.connections = std::stoi(value);
  if (name == "idle_ms") options.limits.idle = std::chrono::milliseconds(std::stoi(value));
}

void serve(const std::vector<std::string>& arguments) {
  Toy toy;
  HttpOptions options{.port = 0, .limits = {.idle = std::chrono::hours(1)}, .metrics = &toy.metrics()};
  for (const std::string& argument : arguments) set_option(options, argument);
  {
    HttpServer server(options, toy.routes());
    std::cout << server.url() << '\n' << std::flush;
    for (std::string command; std::getline(std::cin, command);) {
      if (command == "metrics") std::cout << toy.metrics().text();
      if (command == "feed") toy.feed();
      if (command == "release") toy.release();
      if (command == "drain") server.drain();
      if (command == "drained" && server.wait_until_drained({})) std::cout << "yes\n";
      std::cout << '\n' << std::flush;
    }
  }
  // These responders have outlived their server.
  toy.release();
}

}  // namespace
}  // namespace treadle::server

int main(int count, char** arguments) {
  try {
    treadle::server::serve({arguments + 1, arguments + count});
  } catch (const treadle::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
