#pragma once

#include <cstdint>
#include <optional>

#include "server/completions/fields.h"
#include "server/served_model.h"

namespace treadle::server {

/// What the fields that all dialects share ask for.
struct CompletionOptions {
  /// Refuses the fields that the dialect does not honour, and those out of range.
  CompletionOptions(const JsonValue& body, const ServedModel& model, Dialect dialect);

  /// All but its prompt and its constraint.
  GenerationRequest generation;
  /// What the replies are held to.
  std::optional<Grammar> grammar;
  /// For each prompt.
  std::int64_t choices = 1;
  bool stream = false;
  /// The stream ends with a chunk of usage.
  bool stream_usage = false;
};

}  // namespace treadle::server
