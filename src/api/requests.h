#pragma once

// From the public options to the engine's requests.

#include <memory>
#include <vector>

#include "api/loaded_model.h"
#include "text/api_chat.h"

namespace treadle::api {

struct Request {
  GenerationRequest generation;
  /// How a chat's reply is read. Null for any other.
  std::shared_ptr<const ReplyPlan> plan;
};

/// The chat as the server would render it.
ApiChat render_chat(const LoadedModel& model, const engine::Chat& chat);

Request prompt_request(LoadedModel& model, std::vector<TokenId> prompt, const engine::GenerateOptions& options);
Request chat_request(LoadedModel& model, const engine::Chat& chat, const engine::GenerateOptions& options);

}  // namespace treadle::api
