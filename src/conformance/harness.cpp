#include "conformance/harness.h"

#include <fmt/core.h>

#include <array>
#include <cstdio>

#include "conformance/checker.h"

namespace treadle::conformance {
namespace {

/// What is reported of one case.
struct Row {
  std::string_view device;
  const Case* test_case;
  Outcome outcome;
  std::uint64_t seed;
  /// Empty unless the case failed.
  std::string repeat;
};

std::string_view name(Status status) {
  constexpr std::array kNames = {"ok", "fail", "unsupported"};
  return kNames.at(static_cast<std::size_t>(status));
}

/// CSV and SQL both escape a quotation mark by doubling it.
std::string in_quotes(std::string_view field, char mark) {
  std::string result(1, mark);
  for (const char letter : field) result.append(letter == mark ? 2 : 1, letter);
  return result + mark;
}

std::string header(OutputFormat format, const DeviceInfo& device) {
  if (format == OutputFormat::csv) return "device,op,params,status,tolerance_used,seed,reason,repeat\n";
  if (format == OutputFormat::sql) {
    return "CREATE TABLE IF NOT EXISTS conformance (device TEXT, op TEXT, params TEXT, status TEXT, "
           "tolerance_used REAL, seed TEXT, reason TEXT, repeat TEXT);\n";
  }
  return fmt::format("Testing {} ({}) against the reference\n", device.name, device.description);
}

std::string csv_line(const Row& row) {
  return fmt::format("{},{},{},{},{:.3g},{},{},{}\n", row.device, row.test_case->op,
                     in_quotes(row.test_case->params, '"'), name(row.outcome.status), row.outcome.tolerance_used,
                     row.seed, in_quotes(row.outcome.reason, '"'), in_quotes(row.repeat, '"'));
}

std::string sql_line(const Row& row) {
  return fmt::format("INSERT INTO conformance VALUES ({}, '{}', {}, '{}', {:.3g}, '{}', {}, {});\n",
                     in_quotes(row.device, '\''), row.test_case->op, in_quotes(row.test_case->params, '\''),
                     name(row.outcome.status), row.outcome.tolerance_used, row.seed,
                     in_quotes(row.outcome.reason, '\''), in_quotes(row.repeat, '\''));
}

std::string console_lines(const Row& row) {
  std::string lines = fmt::format("{:<11} {}\n", name(row.outcome.status), row.test_case->label());
  if (row.outcome.status != Status::ok) lines += fmt::format("{:11} {}\n", "", row.outcome.reason);
  if (row.outcome.status == Status::fail)
    lines += fmt::format("{:11} seed {}; repeat with: {}\n", "", row.seed, row.repeat);
  return lines;
}

std::string render(OutputFormat format, const Row& row) {
  if (format == OutputFormat::csv) return csv_line(row);
  if (format == OutputFormat::sql) return sql_line(row);
  return format == OutputFormat::console || row.outcome.status == Status::fail ? console_lines(row) : "";
}

/// Flushes at once, so that the report shows how far a run got if a kernel crashes it.
void write_to_standard_output(std::string_view lines) {
  fmt::print("{}", lines);
  static_cast<void>(std::fflush(stdout));
}

}  // namespace

std::string to_string(const Summary& summary) {
  return fmt::format("{} passed, {} failed, {} unsupported", summary.passed, summary.failed, summary.unsupported);
}

Summary run_tests(const Cases& cases, Device& device, const RunOptions& options) {
  const auto write = options.write ? options.write : write_to_standard_output;
  const DeviceInfo info = device.describe();
  write(header(options.format, info));

  Checker checker(device);
  Summary summary;
  for (const Case& test_case : cases) {
    Row row{info.name, &test_case, checker.check(test_case, options.seed), options.seed, {}};
    if (row.outcome.status == Status::ok) {
      ++summary.passed;
    } else if (row.outcome.status == Status::unsupported) {
      ++summary.unsupported;
    } else {
      ++summary.failed;
      row.repeat = fmt::format("{} '{}'", options.repeat_command, test_case.label());
    }
    write(render(options.format, row));
  }
  if (options.format == OutputFormat::console || options.format == OutputFormat::failures)
    write(to_string(summary) + "\n");
  return summary;
}

}  // namespace treadle::conformance
