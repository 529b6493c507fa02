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
  Prompts(const JsonValue& body, const ServedModel& model, bool with_texts);

  std::vector<std::vector<TokenId>> tokens;
  /// As each was sent, or what its ids spell. Empty unless they were asked for.
  std::vector<std::string> texts;
};

/// Throws a 400 with both counts if the prompt that `field` gave does not fit.
void check_length(const JsonValue& field, const std::vector<TokenId>& prompt, const ServedModel& model);

}  // namespace treadle::server
