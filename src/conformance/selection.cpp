#include "conformance/selection.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "base/fail.h"

namespace treadle::conformance {
namespace {

/// Splits at the commas that are outside parentheses. Labels hold no spaces, so those are dropped.
std::vector<std::string> entries_of(std::string_view list) {
  std::vector<std::string> entries(list.empty() ? 0 : 1);
  int depth = 0;
  for (const char letter : list) {
    depth += static_cast<int>(letter == '(') - static_cast<int>(letter == ')');
    if (letter == ',' && depth == 0) {
      entries.emplace_back();
    } else if (letter != ' ') {
      entries.back() += letter;
    }
  }
  return entries;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

bool is_named(const Case& test_case, const std::string& entry) {
  return entry.starts_with(test_case.op) && (entry == test_case.op || entry == test_case.label());
}

[[noreturn]] void refuse_entry(const Cases& cases, const std::string& entry) {
  const std::string op = entry.substr(0, entry.find('('));
  std::map<std::size_t, std::string> by_distance;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    if (i == 0 || cases[i].op != cases[i - 1].op) by_distance.emplace(edit_distance(op, cases[i].op), cases[i].op);
  }
  const std::string nearest = by_distance.empty() ? "" : by_distance.begin()->second;
  if (nearest == op) fail<ValueError>("there is no case \"{}\"; the filter {} lists those of that op", entry, op);
  fail<ValueError>("there is no op \"{}\"; the nearest is {}", op, nearest);
}

}  // namespace

Cases select(Cases cases, const Selection& selection) {
  if (selection.sample < 1) fail<ValueError>("the sample must be 1 or more, not {}", selection.sample);
  const std::vector<std::string> entries = entries_of(selection.ops);
  for (const std::string& entry : entries) {
    const auto matches = [&](const Case& test_case) { return is_named(test_case, entry); };
    if (std::none_of(cases.begin(), cases.end(), matches)) refuse_entry(cases, entry);
  }

  Cases chosen;
  std::map<std::string, int> seen;
  for (Case& test_case : cases) {
    const auto matches = [&](const std::string& entry) { return is_named(test_case, entry); };
    if (!entries.empty() && std::none_of(entries.begin(), entries.end(), matches)) continue;
    if (selection.accepts_params && !selection.accepts_params(test_case.params)) continue;
    if (seen[test_case.op]++ % selection.sample == 0) chosen.push_back(std::move(test_case));
  }
  if (chosen.empty()) fail<ValueError>("the pattern matches the parameters of no case; run without it to see them");
  return chosen;
}

}  // namespace treadle::conformance
