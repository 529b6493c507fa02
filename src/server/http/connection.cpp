#include "server/http/connection.h"

#include <algorithm>
#include <utility>

#include "base/files.h"
#include "base/log.h"
#include "server/errors.h"
#include "server/http/message.h"

namespace treadle::server {
namespace {

/// A client that moves this much gets a new deadline. One that sends or reads a byte now and then does not.
constexpr std::size_t kProgressBytes = 64 << 10;
/// Closing a socket with unread input resets it, and the client may lose the answer. So it gets this long to finish.
constexpr std::chrono::milliseconds kLingerTime = std::chrono::seconds(5);
/// nginx's status for a request whose client left. It is only ever logged and counted.
constexpr int kClientLeft = 499;

void check_body_size(std::uint64_t size, const HttpLimits& limits) {
  if (std::cmp_less_equal(size, limits.body_bytes)) return;
  throw ApiError(413, fmt::format("the request's body is larger than the limit of {} bytes", limits.body_bytes));
}

}  // namespace

Connection::Connection(std::unique_ptr<Socket> socket, const Site& site)
    : socket_(std::move(socket)), site_(site), peer_(socket_->peer()) {}

void Connection::serve() {
  read();
  await_request();
}

void Connection::turn_away(const std::exception& error) {
  serve();
  turn_->start = std::chrono::steady_clock::now();
  begin_answer()->fail(error);
}

void Connection::drain() {
  is_last_request_ = true;
  if (stage_ == Stage::idle) close();
}

void Connection::close() {
  const Stage stage = std::exchange(stage_, Stage::closed);
  if (stage == Stage::closed) return;
  socket_->close();
  site_.on_close(*this);
  if (stage == Stage::body || stage == Stage::answer) record(kClientLeft);
  if (stage == Stage::answer) {
    turn_->exchange->disconnect();
    site_.router.remove_abandoned();
  }
}

// ---- Reading ----

void Connection::await_request() {
  stage_ = Stage::idle;
  turn_.emplace(site_.limits.header_bytes);
  set_deadline(site_.limits.idle);
  parse();
}

void Connection::read() {
  socket_->read_some(buffer_, [self = shared_from_this()](std::size_t count) { self->on_read(count); });
}

void Connection::on_read(std::size_t count) {
  if (count == 0 || stage_ == Stage::closed) return close();
  // Of the requests that a client sends ahead, only so much is kept. It must send the rest on a new connection.
  if (stage_ == Stage::answer && std::ssize(input_) > site_.limits.header_bytes) {
    is_last_request_ = has_discarded_input_ = true;
  }
  if (!has_discarded_input_) input_.append(buffer_.data(), count);
  read();
  parse();
}

void Connection::parse() {
  if (stage_ == Stage::idle) {
    input_.erase(0, input_.find_first_not_of("\r\n"));
    if (input_.empty()) return;
    stage_ = Stage::head;
    turn_->start = std::chrono::steady_clock::now();
    set_deadline(site_.limits.idle);
  }
  try {
    if (stage_ == Stage::head && turn_->parser.read_head(input_, turn_->head)) on_head();
    if (stage_ == Stage::body) read_body();
  } catch (const std::exception& error) {
    is_last_request_ = has_discarded_input_ = true;
    begin_answer()->fail(error);
  }
}

void Connection::on_head() {
  Turn& turn = *turn_;
  if (turn.head.is_http_1_0 || !turn.head.keep_alive) is_last_request_ = true;
  turn.request = request_of(turn.head);
  turn.admission = site_.router.admit(turn.request);
  if (turn.admission.answer) return begin_answer()->send(*std::move(turn.admission.answer));

  check_body_size(turn.head.content_length, site_.limits);
  stage_ = Stage::body;
  turn.share = std::make_unique<BodyShare>(site_.body_bytes);
  set_deadline(site_.limits.idle);
  if (turn.request.header("expect") && !turn.parser.done() && !turn.head.is_http_1_0) {
    output_ = "HTTP/1.1 100 Continue\r\n\r\n";
    write();
  }
}

void Connection::read_body() {
  Turn& turn = *turn_;
  turn.parser.read_body(input_);
  std::string& body = turn.parser.body();
  check_body_size(body.size(), site_.limits);
  // Or a client with no key could take up the room for everyone's bodies.
  if (turn.admission.route->open && !body.empty()) throw ApiError(413, "this route takes no body");
  if (const std::size_t added = body.size() - turn.share->size(); added > 0) {
    note_progress(added);
    if (turn.share->resize(std::ssize(body)) > std::max(site_.limits.all_body_bytes, site_.limits.body_bytes)) {
      throw ApiError(503, "the server is reading too many large requests. Try again shortly.", "server_busy");
    }
  }
  if (!turn.parser.done()) return;
  turn.request.body = std::move(body);
  site_.router.dispatch(
      {turn.admission.route, std::move(turn.request), std::move(turn.share), Responder(begin_answer())});
}

// ---- Answering ----

std::shared_ptr<Exchange> Connection::begin_answer() {
  Turn& turn = *turn_;
  if (turn.exchange) return turn.exchange;
  stage_ = Stage::answer;
  if (!turn.parser.done()) is_last_request_ = has_discarded_input_ = true;
  if (has_discarded_input_) {
    std::string().swap(turn.parser.body());
    turn.share.reset();
  }
  if (output_.empty()) socket_->stop_timer();
  turn.exchange = std::make_shared<Exchange>(site_.limits.unsent_bytes, [&loop = site_.loop, weak = weak_from_this()] {
    loop.post([weak] {
      if (const auto self = weak.lock()) self->send_output();
    });
  });
  return turn.exchange;
}

void Connection::send_output() {
  if (stage_ != Stage::answer) return;
  if (turn_->exchange->overflowed()) return drop_slow_reader();
  if (!output_.empty()) return;
  if (!turn_->complete) output_ = frame(turn_->exchange->take());
  if (!output_.empty()) {
    set_deadline(site_.limits.idle);
    write();
  } else if (turn_->complete) {
    end_answer();
  } else {
    socket_->stop_timer();
  }
}

std::string Connection::frame(Exchange::Output output) {
  Turn& turn = *turn_;
  turn.complete = output.complete;
  Framing framing = Framing::length;
  if (output.is_stream) framing = turn.head.is_http_1_0 ? Framing::close : Framing::chunks;
  std::string text;
  if (output.head) {
    turn.status = output.head->status;
    for (auto& header : turn.admission.headers) output.head->headers.push_back(std::move(header));
    text = head_text(*output.head, framing, !is_last_request_);
  }
  if (turn.head.method == "HEAD") return text;
  if (output.head) text += output.head->body;
  text += framing == Framing::chunks ? chunk_text(output.events, output.complete) : output.events;
  return text;
}

void Connection::write() {
  socket_->write_some(std::string_view(output_).substr(written_),
                      [self = shared_from_this()](std::size_t count) { self->on_written(count); });
}

void Connection::on_written(std::size_t count) {
  if (count == 0 || stage_ == Stage::closed) return close();
  written_ += count;
  note_progress(count);
  if (written_ < output_.size()) return write();
  std::string().swap(output_);
  written_ = 0;
  send_output();
}

void Connection::end_answer() {
  record(turn_->status);
  if (!is_last_request_) return await_request();
  stage_ = Stage::linger;
  if (!has_discarded_input_ && input_.empty()) return close();
  has_discarded_input_ = true;
  socket_->end_output();
  set_deadline(std::min(kLingerTime, site_.limits.idle));
}

void Connection::record(int status) const {
  const Route* route = turn_->admission.route;
  const std::string status_text = std::to_string(status);
  site_.metrics
      .counter("treadle_http_requests_total", "Requests that have ended. Status 499 means that the client left first.",
               {{"route", route != nullptr ? std::string_view(route->path) : "other"}, {"status", status_text}})
      .add();
  if (!log_enabled(LogLevel::debug)) return;
  // A query may hold a secret.
  const RequestHead& head = turn_->head;
  const std::string request = head.method + ' ' + head.target.substr(0, head.target.find('?'));
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - turn_->start;
  log(LogLevel::debug, "{} {} {} {:.1f} ms", peer_, head.method.empty() ? "- -" : printable(request), status,
      time.count());
}

// ---- Deadlines ----

void Connection::set_deadline(std::chrono::milliseconds delay) {
  progress_ = 0;
  socket_->start_timer(delay, [self = shared_from_this()] { self->on_deadline(); });
}

void Connection::note_progress(std::size_t bytes) {
  progress_ += bytes;
  if (progress_ >= kProgressBytes) set_deadline(site_.limits.idle);
}

void Connection::on_deadline() {
  if (!output_.empty()) return drop_slow_reader();
  if (stage_ != Stage::head && stage_ != Stage::body) return close();
  const std::chrono::duration<double> limit = site_.limits.idle;
  begin_answer()->fail(
      ApiError(408, fmt::format("the request is arriving too slowly: the limit is {} s for its headers, "
                                "and for each 64 KiB of its body",
                                limit.count())));
}

void Connection::drop_slow_reader() {
  site_.metrics.counter("treadle_http_slow_readers_total", "Clients dropped for not reading their answers.").add();
  close();
}

}  // namespace treadle::server
