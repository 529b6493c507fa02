#pragma once

// Watching and stopping the engine's long calls, and hearing its log.

#include <atomic>
#include <cstdint>
#include <functional>
#include <string_view>

#include "treadle/error.h"

namespace treadle::engine {

/// What a call throws when it has been cancelled. The model is as good as before.
class Cancelled : public Error {
  using Error::Error;
};

/// A flag that stops every call that is given it, until it is reset. Any thread, callback or signal handler may use it.
class Cancellation {
 public:
  void cancel() noexcept { is_cancelled_ = true; }
  void reset() noexcept { is_cancelled_ = false; }
  bool is_cancelled() const noexcept { return is_cancelled_; }

 private:
  static_assert(std::atomic<bool>::is_always_lock_free);
  std::atomic<bool> is_cancelled_ = false;
};

/// What a call is doing, and so what its progress counts.
enum class Stage : std::uint8_t {
  download,  ///< bytes of one file
  load,      ///< bytes of weights
  prompt,    ///< tokens of the prompt
  reply,     ///< tokens written, of the most that there may be
  texts,     ///< texts embedded or ranked
};

struct Progress {
  Stage stage = Stage::download;
  std::int64_t done = 0;
  /// 0 if it is not known.
  std::int64_t total = 0;
  /// In a download, what is being fetched. It lasts until the callback returns.
  std::string_view name;
};

/// The last argument of each call that can take long. A call heeds it between two steps of the model, between two
/// weights as they load, and about once a second or more while it waits for the network or for another thread.
struct Control {
  /// May be null. It must outlive the call, or the Stream.
  const Cancellation* cancellation = nullptr;
  /// Called at each of those times, even if nothing has changed. It runs on the caller's thread with no lock held, so
  /// it may use the model. What it throws ends the call, and comes out of it unchanged.
  std::function<void(const Progress&)> on_progress;
};

/// From the least to the most severe. An error is thrown, and never logged.
enum class LogLevel : std::uint8_t { debug, info, warning };

/// Gets one message in UTF-8, with no line break at its end. It runs on the thread that has something to say, never on
/// two at once, and must not call treadle. What it throws comes out of that thread's call.
using LogCallback = std::function<void(LogLevel level, std::string_view message)>;

/// Sends the lines of `least` and above, from all of treadle, to `callback`; nothing is printed from then on. An empty
/// callback restores standard error and TREADLE_LOG. Once this returns, the earlier callback is not in use.
void set_log_callback(LogCallback callback, LogLevel least = LogLevel::info);

}  // namespace treadle::engine
