#pragma once

#include <sstream>
#include <string>
#include <vector>

#include "treadle/program.h"

namespace treadle::test {

/// The op of each launch.
inline std::vector<std::string> launches_of(const Program& program) {
  std::istringstream lines(program.describe());
  std::vector<std::string> ops;
  for (std::string line; std::getline(lines, line);) ops.push_back(line.substr(0, line.find('(')));
  return ops;
}

}  // namespace treadle::test
