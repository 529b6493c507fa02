#include "conformance/rows.h"

#include <fmt/format.h>

#include <array>
#include <cstdio>

namespace treadle::conformance {
namespace {

/// CSV and SQL both escape a quotation mark by doubling it.
std::string in_quotes(std::string_view field, char mark) {
  std::string result(1, mark);
  for (const char letter : field) result.append(letter == mark ? 2 : 1, letter);
  return result + mark;
}

}  // namespace

std::string_view name(Status status) {
  constexpr std::array kNames = {"ok", "fail", "unsupported"};
  return kNames.at(static_cast<std::size_t>(status));
}

void write(const RunOptions& options, std::string_view lines) {
  if (options.write) {
    options.write(lines);
    return;
  }
  // Flushed at once, so that the report shows how far a run got if a kernel crashes it.
  fmt::print("{}", lines);
  static_cast<void>(std::fflush(stdout));
}

Row::Row(std::string_view device, std::string_view op, std::string_view params, Status status) {
  word("device", device);
  word("op", op);
  text("params", params);
  word("status", name(status));
}

void Row::number(std::string_view column, double value, bool is_known) {
  add(column, Kind::number, is_known ? fmt::format("{:.4g}", value) : "");
}

void Row::add(std::string_view column, Kind kind, std::string_view value) {
  fields_.push_back({column, kind, std::string(value)});
}

std::string Row::heading(OutputFormat format, std::string_view table) const {
  std::vector<std::string> columns;
  for (const Field& field : fields_) {
    const char* type = field.kind == Kind::number ? " REAL" : " TEXT";
    columns.push_back(std::string(field.name) + (format == OutputFormat::sql ? type : ""));
  }
  if (format == OutputFormat::csv) return fmt::format("{}\n", fmt::join(columns, ","));
  return fmt::format("CREATE TABLE IF NOT EXISTS {} ({});\n", table, fmt::join(columns, ", "));
}

std::string Row::line(OutputFormat format, std::string_view table) const {
  std::vector<std::string> values;
  for (const auto& [column, kind, value] : fields_) {
    if (format == OutputFormat::csv) {
      values.push_back(kind == Kind::text ? in_quotes(value, '"') : value);
    } else {
      values.push_back(kind != Kind::number ? in_quotes(value, '\'') : value.empty() ? "NULL" : value);
    }
  }
  if (format == OutputFormat::csv) return fmt::format("{}\n", fmt::join(values, ","));
  return fmt::format("INSERT INTO {} VALUES ({});\n", table, fmt::join(values, ", "));
}

}  // namespace treadle::conformance
