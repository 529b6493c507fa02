#pragma once

#include <optional>

#include "io/json.h"
#include "server/served_model.h"
#include "text/stream/reply_plan.h"

namespace treadle::server {

/// A chat request's messages and tools, put through the model's template.
struct Conversation {
  /// Throws a 400 that names the message or the field that is malformed, or that the template would drop.
  Conversation(const JsonValue& body, const ServedModel& model);

  /// All that the client wrote is marked as the user's.
  MarkedText prompt;
  /// Whether the template was given any tools.
  bool shows_tools = false;
  /// All but its `content`.
  ReplyOptions reply;
  /// The `strict` of a tool that may be called, if one has set it.
  std::optional<JsonValue> strict;
};

}  // namespace treadle::server
