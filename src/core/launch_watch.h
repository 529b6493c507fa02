#pragma once

// How strict mode learns that a launch did what only a prepare step may. Outside it, each note costs one test.

#include <cstdint>
#include <string>
#include <string_view>

namespace treadle {

/// For back ends to call as they do these things.
void note_allocation(std::int64_t bytes);
void note_upload(std::int64_t bytes);

/// For a back end that does without a capture that has failed.
void note_failed_capture(std::string_view reason);

/// A back end has one while it captures launches. What else Device::record() does is no launch.
class Capturing {
 public:
  Capturing();
  Capturing(const Capturing&) = delete;
  Capturing& operator=(const Capturing&) = delete;
  ~Capturing();
};

/// A device derives from this too if its kernels can take memory that the runtime never sees.
class MemoryGauge {
 public:
  virtual ~MemoryGauge() = default;

  /// Falls whenever the device takes memory.
  virtual std::int64_t spare_bytes() const = 0;
};

/// While one lives, it keeps the first note of its thread.
class LaunchWatch {
 public:
  enum class Scope : std::uint8_t { everything, captures };

  explicit LaunchWatch(Scope scope);
  LaunchWatch(const LaunchWatch&) = delete;
  LaunchWatch& operator=(const LaunchWatch&) = delete;
  ~LaunchWatch();

  /// Such as "it allocated 4.1 kB". Empty if there was none.
  const std::string& misstep() const { return misstep_; }

  void note(std::string misstep, bool is_in_capture);

 private:
  Scope scope_;
  LaunchWatch* outer_;
  std::string misstep_;
};

}  // namespace treadle
