#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace treadle {

/// The value of an environment variable, or nothing if it is unset or empty.
inline std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace treadle
