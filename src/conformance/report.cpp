#include "conformance/report.h"

#include <fmt/core.h>

#include <array>
#include <cstdio>
#include <vector>

namespace treadle::conformance {
namespace {

/// One column of a row of CSV or SQL.
struct Field {
  enum class Kind : std::uint8_t { word, text, number };

  std::string_view name;
  Kind kind;
  /// Empty for a number that is not known.
  std::string value;
};

using Row = std::vector<Field>;

std::string_view name(Status status) {
  constexpr std::array kNames = {"ok", "fail", "unsupported"};
  return kNames.at(static_cast<std::size_t>(status));
}

std::string_view table_of(Mode mode) {
  constexpr std::array kNames = {"conformance", "gradients", "speed", "support"};
  return kNames.at(static_cast<std::size_t>(mode));
}

std::string_view way_of(const TimingOptions& timing) { return timing.eager ? "eager" : "replayed"; }

std::string repeat_command(const RunOptions& options, const Case& test_case) {
  return fmt::format("{} '{}'", options.repeat_command, test_case.label());
}

Row row_of(const DeviceInfo& device, const RunOptions& options, const Case& test_case, const Outcome& outcome) {
  Row row;
  const auto word = [&](std::string_view column, std::string_view value) {
    row.push_back({column, Field::Kind::word, std::string(value)});
  };
  const auto text = [&](std::string_view column, const std::string& value) {
    row.push_back({column, Field::Kind::text, value});
  };
  const auto number = [&](std::string_view column, double value, bool known) {
    row.push_back({column, Field::Kind::number, known ? fmt::format("{:.4g}", value) : ""});
  };
  word("device", device.name);
  word("op", test_case.op);
  text("params", test_case.params);
  word("status", name(outcome.status));
  if (options.mode == Mode::perf) {
    const Speed speed = outcome.speed.value_or(Speed{});
    word("way", way_of(options.timing));
    number("seconds", speed.seconds, outcome.speed.has_value());
    number("gb_per_second", speed.bytes_per_second / 1e9, outcome.speed.has_value());
    number("gflop_per_second", speed.flops_per_second / 1e9, speed.flops_per_second > 0);
    number("ceiling_share", speed.ceiling_share, !speed.bound.empty());
    word("bound", speed.bound);
  } else if (options.mode != Mode::support) {
    number("tolerance_used", outcome.tolerance_used, true);
  }
  word("seed", std::to_string(options.seed));
  text("reason", outcome.reason);
  text("repeat", outcome.status == Status::fail ? repeat_command(options, test_case) : "");
  return row;
}

/// CSV and SQL both escape a quotation mark by doubling it.
std::string in_quotes(std::string_view field, char mark) {
  std::string result(1, mark);
  for (const char letter : field) result.append(letter == mark ? 2 : 1, letter);
  return result + mark;
}

std::string csv_name(const Field& field) { return std::string(field.name); }

std::string csv_value(const Field& field) {
  return field.kind == Field::Kind::text ? in_quotes(field.value, '"') : field.value;
}

std::string sql_column(const Field& field) {
  return fmt::format("{} {}", field.name, field.kind == Field::Kind::number ? "REAL" : "TEXT");
}

std::string sql_value(const Field& field) {
  if (field.kind != Field::Kind::number) return in_quotes(field.value, '\'');
  return field.value.empty() ? "NULL" : field.value;
}

std::string joined(const Row& row, std::string (*spell)(const Field&), std::string_view separator) {
  std::string line;
  for (const Field& field : row) line.append(&field == row.data() ? "" : separator).append(spell(field));
  return line;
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
  const Row columns = row_of(device_, options_, {}, {});
  if (options_.format == OutputFormat::csv) {
    write(joined(columns, csv_name, ",") + "\n");
  } else if (options_.format == OutputFormat::sql) {
    write(fmt::format("CREATE TABLE IF NOT EXISTS {} ({});\n", table_of(options_.mode),
                      joined(columns, sql_column, ", ")));
  } else {
    write(title(device_, options_));
  }
}

void Report::add(const Case& test_case, const Outcome& outcome) const {
  const Row row = row_of(device_, options_, test_case, outcome);
  if (options_.format == OutputFormat::csv) {
    write(joined(row, csv_value, ",") + "\n");
  } else if (options_.format == OutputFormat::sql) {
    write(fmt::format("INSERT INTO {} VALUES ({});\n", table_of(options_.mode), joined(row, sql_value, ", ")));
  } else if (options_.format == OutputFormat::console || outcome.status == Status::fail) {
    write(console_lines(options_, test_case, outcome));
  }
}

void Report::end(const Summary& summary) const {
  if (options_.format != OutputFormat::csv && options_.format != OutputFormat::sql) write(to_string(summary) + "\n");
}

void Report::write(std::string_view lines) const {
  if (options_.write) {
    options_.write(lines);
    return;
  }
  // Flushed at once, so that the report shows how far a run got if a kernel crashes it.
  fmt::print("{}", lines);
  static_cast<void>(std::fflush(stdout));
}

}  // namespace treadle::conformance
