#include "core/launch_watch.h"

#include <utility>

#include "base/sizes.h"

namespace treadle {
namespace {

thread_local LaunchWatch* innermost = nullptr;
thread_local int captures = 0;

}  // namespace

void note_allocation(std::int64_t bytes) {
  if (innermost != nullptr) innermost->note("it allocated " + format_bytes(bytes), captures > 0);
}

void note_upload(std::int64_t bytes) {
  if (innermost != nullptr) innermost->note("it uploaded " + format_bytes(bytes), captures > 0);
}

void note_failed_capture(std::string_view reason) {
  if (innermost != nullptr) innermost->note("the capture failed: " + std::string(reason), true);
}

Capturing::Capturing() { ++captures; }

Capturing::~Capturing() { --captures; }

LaunchWatch::LaunchWatch(Scope scope) : scope_(scope), outer_(std::exchange(innermost, this)) {}

LaunchWatch::~LaunchWatch() { innermost = outer_; }

void LaunchWatch::note(std::string misstep, bool is_in_capture) {
  if (misstep_.empty() && (is_in_capture || scope_ == Scope::everything)) misstep_ = std::move(misstep);
}

}  // namespace treadle
