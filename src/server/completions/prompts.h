#pragma once

#include <string>
#include <vector>

#include "io/json.h"
#include "server/served_model.h"

namespace treadle::server {

/// The raw prompts of /v1/completions and /completion.
struct Prompts {
  /// Reads `prompt`: a text, an array of ids and texts with an id in it, or an array of several of those. The client
  /// lays such a prompt out itself, so special tokens are read from it unless `parse_special` is false.
  /// Null or an empty text starts a new document. The answer repeats each one's text `echoes` times.
  Prompts(const JsonValue& body, const ServedModel& model, std::int64_t echoes);

  std::vector<std::vector<TokenId>> tokens;
  /// As each was sent, or what its ids spell. Empty if there are no echoes.
  std::vector<std::string> texts;
};

/// Throws a 400 with both counts if the prompt that `field` gave does not fit.
void check_length(const JsonValue& field, const std::vector<TokenId>& prompt, const ServedModel& model);

}  // namespace treadle::server
