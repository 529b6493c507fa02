#include "core/timeline.h"

#include <fmt/format.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <utility>

#include "base/fail.h"
#include "base/output_file.h"

namespace treadle {
namespace {

constexpr std::size_t kBufferBytes = 1 << 20;

double microseconds(TimelineClock::duration time) { return std::chrono::duration<double, std::micro>(time).count(); }

class Timeline {
 public:
  explicit Timeline(const std::filesystem::path& path) : file_(path) {}

  void note(std::string_view device, std::string_view kernel, std::string_view node, TimelineClock::time_point start,
            TimelineClock::time_point end) {
    // Spans of one track may not overlap, so each caller of a device gets its own.
    const auto [track, is_new] =
        tracks_.try_emplace({std::string(device), std::this_thread::get_id()}, tracks_.size() + 1);
    if (is_new) {
      add(fmt::format(R"({{"ph":"M","pid":1,"tid":{},"name":"thread_name","args":{{"name":{:?}}}}})", track->second,
                      device));
    }
    add(fmt::format(R"({{"ph":"X","pid":1,"tid":{},"name":{:?},"ts":{:.3f},"dur":{:.3f},"args":{{"node":{:?}}}}})",
                    track->second, kernel, microseconds(start - origin_), microseconds(end - start), node));
  }

  void commit() {
    text_ += "\n]}\n";
    flush();
    file_.commit();
  }

 private:
  void add(std::string_view event) {
    text_ += ",\n";
    text_ += event;
    if (text_.size() > kBufferBytes) flush();
  }

  void flush() {
    file_.write(std::as_bytes(std::span(text_)));
    text_.clear();
  }

  OutputFile file_;
  TimelineClock::time_point origin_ = TimelineClock::now();
  std::map<std::pair<std::string, std::thread::id>, std::size_t> tracks_;
  /// What has not been written yet.
  std::string text_ = R"({"traceEvents":[{"ph":"M","pid":1,"name":"process_name","args":{"name":"treadle"}})";
};

std::atomic<bool> is_kept = false;
std::mutex mutex;
std::unique_ptr<Timeline> timeline;

}  // namespace

void start_timeline(const std::filesystem::path& path) {
  const std::scoped_lock lock(mutex);
  if (timeline != nullptr) fail<ValueError>("a trace is being written already");
  timeline = std::make_unique<Timeline>(path);
  is_kept = true;
}

void finish_timeline() {
  const std::scoped_lock lock(mutex);
  is_kept = false;
  if (const std::unique_ptr<Timeline> finished = std::move(timeline)) finished->commit();
}

bool is_timeline_kept() { return is_kept.load(std::memory_order_relaxed); }

void note_on_timeline(std::string_view device, std::string_view kernel, const NodeSpec& node,
                      TimelineClock::time_point start) {
  const TimelineClock::time_point end = TimelineClock::now();
  const std::scoped_lock lock(mutex);
  if (timeline != nullptr) timeline->note(device, kernel, to_string(node), start, end);
}

}  // namespace treadle
