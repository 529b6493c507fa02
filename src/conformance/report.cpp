#include "conformance/report.h"

#include <fmt/core.h>

#include <array>

#include "conformance/rows.h"

namespace treadle::conformance {
namespace {

std::string_view table_of(Mode mode) {
  constexpr std::array kNames = {"conformance", "gradients", "speed", "support"};
  return kNames.at(static_cast<std::size_t>(mode));
}

std::string_view way_of(const TimingOptions& timing) { return timing.eager ? "eager" : "replayed"; }

std::string repeat_command(const RunOptions& options, const Case& test_case) {
  return fmt::format("{} '{}'", options.repeat_command, test_case.label());
}

Row row_of(const DeviceInfo& device, const RunOptions& options, const Case& test_case, const Outcome& outcome) {
  Row row(device.name, test_case.op, test_case.params, outcome.status);
  if (options.mode == Mode::perf) {
    const Speed speed = outcome.speed.value_or(Speed{});
    row.word("way", way_of(options.timing));
    row.number("seconds", speed.seconds, outcome.speed.has_value());
    row.number("gb_per_second", speed.bytes_per_second / 1e9, outcome.speed.has_value());
    row.number("gflop_per_second", speed.flops_per_second / 1e9, speed.flops_per_second > 0);
    row.number("ceiling_share", speed.ceiling_share, !speed.bound.empty());
    row.word("bound", speed.bound);
  } else if (options.mode != Mode::support) {
    row.number("tolerance_used", outcome.tolerance_used);
  }
  row.word("seed", std::to_string(options.seed));
  row.text("reason", outcome.reason);
  row.text("repeat", outcome.status == Status::fail ? repeat_command(options, test_case) : "");
  return row;
}

std::string title(const DeviceInfo& device, const RunOptions& options) {
  const std::string subject = fmt::format("{} ({})", device.name, device.description);
  if (options.mode == Mode::test) return fmt::format("Testing {} against the reference\n", subject);
  if (options.mode == Mode::grad) return fmt::format("Testing gradients on {} against finite differences\n", subject);
  if (options.mode == Mode::support) return fmt::format("Asking {} for its kernels\n", subject);
  return fmt::format("Timing {}, {}\n{:>11} {:>8} {:>8} {:>12}\n", subject, way_of(options.timing), "us", "GB/s",
                     "GFLOP/s", "of ceiling");
}

std::string figures(const Speed& speed) {
  const std::string flops = speed.flops_per_second > 0 ? fmt::format("{:.1f}", speed.flops_per_second / 1e9) : "-";
  const std::string share =
      speed.bound.empty() ? "-" : fmt::format("{:.0f}% {:6}", 100 * speed.ceiling_share, speed.bound);
  return fmt::format("{:11.1f} {:8.1f} {:>8} {:>12} ", speed.seconds * 1e6, speed.bytes_per_second / 1e9, flops, share);
}

std::string console_lines(const RunOptions& options, const Case& test_case, const Outcome& outcome) {
  const std::string verdict = outcome.speed ? figures(*outcome.speed) : std::string(name(outcome.status));
  std::string lines = fmt::format("{:<11} {}\n", verdict, test_case.label());
  if (!outcome.reason.empty()) lines += fmt::format("{:11} {}\n", "", outcome.reason);
  if (outcome.status == Status::fail) {
    lines += fmt::format("{:11} seed {}; repeat with: {}\n", "", options.seed, repeat_command(options, test_case));
  }
  return lines;
}

}  // namespace

void Report::begin() const {
  write(options_, is_tabular(options_.format)
                      ? row_of(device_, options_, {}, {}).heading(options_.format, table_of(options_.mode))
                      : title(device_, options_));
}

void Report::add(const Case& test_case, const Outcome& outcome) const {
  if (is_tabular(options_.format)) {
    write(options_, row_of(device_, options_, test_case, outcome).line(options_.format, table_of(options_.mode)));
  } else if (options_.format == OutputFormat::console || outcome.status == Status::fail) {
    write(options_, console_lines(options_, test_case, outcome));
  }
}

void Report::end(const Summary& summary) const {
  if (!is_tabular(options_.format)) write(options_, to_string(summary) + "\n");
}

}  // namespace treadle::conformance
