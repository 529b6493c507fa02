#pragma once

#include <exception>
#include <string>
#include <string_view>

#include "treadle/engine/control.h"

namespace treadle::api {

/// A call's link to its caller, for as long as the call runs on this thread.
///
/// The layers below catch and rewrap errors, and a step serves other callers too. So whatever ends a call from outside
/// is kept here, and is thrown again from each later report and at the end of the call.
class Watch {
 public:
  explicit Watch(const engine::Control& control);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  /// Tells the caller. Throws Cancelled, or what a callback threw. No lock may be held.
  void report(const engine::Progress& progress);

  /// Throws only what has been kept.
  void rethrow_kept() const;

  /// Keeps an exception for the innermost call on this thread. False if there is none.
  static bool keep(const std::exception_ptr& error);

 private:
  const engine::Control& control_;
  Watch* outer_;
  std::exception_ptr kept_;
};

/// With U+FFFD for bytes that form no character, as a path in a message may have.
std::string as_utf8(std::string_view bytes);

}  // namespace treadle::api
