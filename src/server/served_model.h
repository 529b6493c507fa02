#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/batcher.h"
#include "engine/embedding_input.h"
#include "engine/generation_defaults.h"
#include "engine/loading.h"
#include "text/chat_template.h"
#include "text/grammar/constraint.h"

namespace treadle::server {

/// A model to load, and how.
struct ModelSource {
  Checkpoint checkpoint;
  /// At least one.
  std::vector<std::string> names;
  /// Nothing takes what the model's files say that it is for.
  std::optional<Task> task;
  EngineOptions engine;
  BatcherOptions batcher;
  /// Both take the place of the model's own.
  std::optional<ChatTemplate> chat_template;
  std::optional<Pooling> pooling;
  /// Reads special tokens from the messages of a chat.
  bool parse_special = false;
};

Task task_of(const ModelSource& source);

/// What the routes know of a loaded model. It never changes, so any thread may read it.
struct ServedModel {
  /// Reads all that needs no weights, and leaves `context`, `dimensions` and the two texts to whoever loads those.
  /// Throws FileError if the model has no tokenizer.
  explicit ServedModel(const ModelSource& source);

  /// The one that replies and metrics carry.
  const std::string& name() const { return names.front(); }

  std::vector<std::string> names;
  Task task;
  ModelConfig config;
  Tokenizer tokenizer;
  /// The longest sequence or text, in tokens, as it is served. `config.context` is the model's own.
  std::int64_t context = 0;
  /// How many replies it computes at once.
  std::int64_t parallel = 0;

  // Of a model that generates. It may have no template.
  std::optional<ChatTemplate> chat_template;
  ChatDefaults chat_defaults;
  GenerationDefaults defaults;
  std::optional<TokenIndex> token_index;
  bool parse_special = false;

  // Of a model that embeds or reranks.
  std::int64_t dimensions = 0;
  std::optional<EmbeddingText> whole_text;
  std::optional<EmbeddingText> truncated_text;
};

}  // namespace treadle::server
