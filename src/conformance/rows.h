#pragma once

// What the harness's reports have in common.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "conformance/harness.h"
#include "conformance/outcome.h"

namespace treadle::conformance {

std::string_view name(Status status);

inline bool is_tabular(OutputFormat format) { return format == OutputFormat::csv || format == OutputFormat::sql; }

/// Writes to the place that the options name.
void write(const RunOptions& options, std::string_view lines);

/// A row of CSV or SQL, built column by column.
class Row {
 public:
  /// The columns that every report begins with.
  Row(std::string_view device, std::string_view op, std::string_view params, Status status);

  /// A value that needs no quotation marks in CSV.
  void word(std::string_view column, std::string_view value) { add(column, Kind::word, value); }
  void text(std::string_view column, std::string_view value) { add(column, Kind::text, value); }
  void count(std::string_view column, std::int64_t value) { add(column, Kind::number, std::to_string(value)); }
  void number(std::string_view column, double value, bool is_known = true);

  /// What comes before the first of such rows.
  std::string heading(OutputFormat format, std::string_view table) const;
  std::string line(OutputFormat format, std::string_view table) const;

 private:
  enum class Kind : std::uint8_t { word, text, number };

  struct Field {
    std::string_view name;
    Kind kind;
    /// Empty for a number that is not known.
    std::string value;
  };

  void add(std::string_view column, Kind kind, std::string_view value);

  std::vector<Field> fields_;
};

}  // namespace treadle::conformance
