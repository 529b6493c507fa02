#pragma once

// Loads the layers with weights that follow a pooling. Each is appended to `list.modules`, takes `list.dimensions`
// channels, and leaves its own width there.

#include <optional>
#include <string>

#include "io/json.h"
#include "models/checkpoint.h"
#include "models/module_files.h"
#include "models/module_list.h"

namespace treadle {

/// `json` is the config.json in the module's `folder`.
void add_dense(ModuleList& list, const ModuleFiles& files, const std::string& folder, const JsonValue& json,
               Device& host);

void add_layer_norm(ModuleList& list, const ModuleFiles& files, const std::string& folder, Device& host);

/// Whether the model is an encoder that was saved to classify sequences.
bool has_ranking_head(const ModelConfig& config);

/// `general` is config_sentence_transformers.json. Throws UnsupportedError if the model has no such head.
void add_ranking_head(ModuleList& list, const Checkpoint& checkpoint, const ModuleFiles& files,
                      const std::optional<JsonValue>& general, Device& host);

}  // namespace treadle
