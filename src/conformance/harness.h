#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "conformance/case.h"
#include "conformance/speed.h"

namespace treadle::conformance {

enum class Mode : std::uint8_t {
  test,     ///< results, against the reference
  grad,     ///< gradients, against finite differences on the reference
  perf,     ///< speed, against the device's ceilings
  support,  ///< whether the device has the kernels
};

/// Throws ValueError.
Mode parse_mode(std::string_view name);

/// The cases that a mode runs.
Cases cases_for(Mode mode);

enum class OutputFormat : std::uint8_t {
  console,   ///< a line for each case, then the totals
  failures,  ///< the same without the cases that did not fail
  csv,
  sql,
};

struct RunOptions {
  std::uint64_t seed = 1;
  OutputFormat format = OutputFormat::console;
  /// Runs one case again, with the same device and seed, when its quoted label is appended.
  std::string repeat_command;
  /// Takes the report line by line. Null writes it to standard output.
  std::function<void(std::string_view)> write;
  Mode mode = Mode::test;
  TimingOptions timing;
};

struct Summary {
  int passed = 0;
  int failed = 0;
  int unsupported = 0;

  void count(Status status) { ++(status == Status::ok ? passed : status == Status::fail ? failed : unsupported); }

  /// A run that checked nothing is no success.
  bool succeeded() const { return failed == 0 && passed > 0; }
};

/// Such as "330 passed, 0 failed, 42 unsupported".
std::string to_string(const Summary& summary);

/// Examines `device` on each case, and reports as it goes.
Summary run_tests(const Cases& cases, Device& device, const RunOptions& options);

}  // namespace treadle::conformance
