#include "api/watch.h"

#include <utility>

#include "base/fail.h"
#include "base/log_sink.h"
#include "core/graph.h"
#include "text/tokenizer/utf8.h"

namespace treadle::api {
namespace {

thread_local Watch* innermost = nullptr;

}  // namespace

Watch::Watch(const engine::Control& control) : control_(control), outer_(innermost) {
  // Its step would fail, and with it the replies of other threads.
  if (Trace::current() != nullptr) fail<ValueError>("a model cannot load or run in a function that is being compiled");
  innermost = this;
}

Watch::~Watch() { innermost = outer_; }

void Watch::report(const engine::Progress& progress) {
  rethrow_kept();
  try {
    if (control_.on_progress) control_.on_progress(progress);
    if (control_.cancellation != nullptr && control_.cancellation->is_cancelled()) {
      throw engine::Cancelled("the call was cancelled");
    }
  } catch (...) {
    kept_ = std::current_exception();
    throw;
  }
}

void Watch::rethrow_kept() const {
  if (kept_) std::rethrow_exception(kept_);
}

bool Watch::keep(const std::exception_ptr& error) {
  if (innermost == nullptr || !error) return false;
  if (!innermost->kept_) innermost->kept_ = error;
  return true;
}

std::string as_utf8(std::string_view bytes) {
  std::string rest(bytes);
  std::string text = utf8::take_finished(rest);
  if (!rest.empty()) text += utf8::kReplacement;
  return text;
}

}  // namespace treadle::api

namespace treadle::engine {

static_assert(static_cast<int>(LogLevel::warning) == static_cast<int>(treadle::LogLevel::warning));

void set_log_callback(LogCallback callback, LogLevel least) {
  LogSink sink;
  if (callback) {
    sink = [callback = std::move(callback)](treadle::LogLevel level, std::string_view message) {
      try {
        callback(static_cast<LogLevel>(level), api::as_utf8(message));
      } catch (...) {
        if (!api::Watch::keep(std::current_exception())) throw;
      }
    };
  }
  set_log_sink(std::move(sink), static_cast<treadle::LogLevel>(least));
}

}  // namespace treadle::engine
