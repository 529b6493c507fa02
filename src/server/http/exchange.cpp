#include "server/http/exchange.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/files.h"
#include "base/log.h"
#include "server/errors.h"
#include "server/http/message.h"

namespace treadle::server {
namespace {

/// The most that one event counts towards the limit. The echo of a long prompt is no sign of a slow reader.
constexpr std::int64_t kMaxEventWeight = 64 << 10;

Response stream_head() {
  // The last header keeps nginx from holding events back.
  return {.content_type = "text/event-stream", .headers = {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}}};
}

void refuse_line_break(std::string_view text) {
  if (text.find_first_of("\r\n") != std::string_view::npos) fail<ValueError>("a header may not hold a line break");
}

}  // namespace

Exchange::Exchange(std::int64_t unsent_limit, std::function<void()> wake)
    : unsent_limit_(unsent_limit), wake_(std::move(wake)) {}

void Exchange::send(Response response) {
  refuse_line_break(response.content_type);
  for (const auto& [name, value] : response.headers) refuse_line_break(name + value);
  Lock lock(mutex_);
  if (stage_ != Stage::open) return;
  if (output_.is_stream) throw ValueError("a whole answer cannot follow the start of a stream");
  output_.head = std::move(response);
  publish(std::move(lock), true);
}

bool Exchange::stream(std::string_view text, bool last) {
  Lock lock(mutex_);
  if (stage_ != Stage::open) return false;
  if (unsent_ > unsent_limit_) {
    stage_ = Stage::overflowed;
    wake_();
    return false;
  }
  if (!std::exchange(output_.is_stream, true)) output_.head = stream_head();
  output_.events += text;
  unsent_ += std::min<std::int64_t>(std::ssize(text), kMaxEventWeight);
  publish(std::move(lock), last);
  return true;
}

void Exchange::fail(const std::exception& error) {
  Lock lock(mutex_);
  if (stage_ != Stage::open) return;
  Response response = error_response(error);
  const bool is_our_fault = response.status == 500;
  if (output_.is_stream) {
    output_.events += event_text(response.body);
  } else {
    output_.head = std::move(response);
  }
  if (is_our_fault) log(LogLevel::warning, "a request failed: {}", printable(error.what()));
  publish(std::move(lock), true);
}

void Exchange::publish(Lock lock, bool last) {
  if (!std::exchange(woken_, true)) wake_();
  if (!last) return;
  stage_ = Stage::complete;
  output_.complete = true;
  // A callback may own a Responder, whose end takes the lock.
  const auto released = std::exchange(on_disconnect_, {});
  lock.unlock();
}

bool Exchange::is_open() const {
  const Lock lock(mutex_);
  return stage_ == Stage::open;
}

bool Exchange::connected() const {
  const Lock lock(mutex_);
  return stage_ == Stage::open || stage_ == Stage::complete;
}

void Exchange::on_disconnect(std::function<void()> callback) {
  Lock lock(mutex_);
  if (stage_ == Stage::disconnected) {
    lock.unlock();
    callback();
  } else if (stage_ != Stage::complete) {
    on_disconnect_.push_back(std::move(callback));
  }
}

Exchange::Output Exchange::take() {
  const Lock lock(mutex_);
  woken_ = false;
  unsent_ = 0;
  return std::exchange(output_, {.is_stream = output_.is_stream});
}

bool Exchange::overflowed() const {
  const Lock lock(mutex_);
  return stage_ == Stage::overflowed;
}

void Exchange::disconnect() {
  Lock lock(mutex_);
  output_ = {};
  if (stage_ == Stage::complete) return;
  stage_ = Stage::disconnected;
  const auto callbacks = std::exchange(on_disconnect_, {});
  lock.unlock();
  for (const auto& callback : callbacks) {
    try {
      callback();
    } catch (const std::exception& error) {
      log(LogLevel::warning, "cannot cancel a request whose client left: {}", printable(error.what()));
    }
  }
}

/// Shared by the copies of a Responder, so as to notice when the last one goes.
struct Responder::Owner {
  ~Owner() {
    if (exchange->is_open()) exchange->fail(Error("the server gave up on the request without an answer"));
  }

  std::shared_ptr<Exchange> exchange;
};

Responder::Responder(std::shared_ptr<Exchange> exchange) : owner_(std::make_shared<Owner>()) {
  owner_->exchange = std::move(exchange);
}

void Responder::send(Response response) const { owner_->exchange->send(std::move(response)); }
bool Responder::send_event(std::string_view data) const { return owner_->exchange->stream(event_text(data), false); }
void Responder::finish() const { owner_->exchange->stream({}, true); }
void Responder::fail(const std::exception& error) const { owner_->exchange->fail(error); }

void Responder::fail(const std::exception_ptr& error) const {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& known) {
    fail(known);
  } catch (...) {
    fail(Error("an error of an unknown kind"));
  }
}

bool Responder::connected() const { return owner_->exchange->connected(); }

void Responder::on_disconnect(std::function<void()> callback) const {
  owner_->exchange->on_disconnect(std::move(callback));
}

}  // namespace treadle::server
