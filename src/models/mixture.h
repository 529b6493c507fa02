#pragma once

// The settings and the weights of layers of experts, for the families that have them.

#include <cstdint>
#include <string_view>

#include "models/settings.h"
#include "models/weights.h"
#include "nn/experts.h"

namespace treadle {

/// The count of experts is ModelConfig::experts.
struct Mixture {
  /// Of each expert.
  std::int64_t inner_width = 0;
  /// For each token.
  std::int64_t chosen = 0;
  /// See Router.
  bool normalizes = true;
};

// ---- Settings. The readers set ModelConfig::experts, and return how many are chosen. ----

/// `chosen_key` is the family's name for the latter.
std::int64_t read_expert_counts(const JsonValue& json, std::string_view chosen_key, ModelConfig& config);
std::int64_t read_expert_counts(GgufKeyReader& keys, ModelConfig& config);
void write_expert_counts(const ModelConfig& config, const Mixture& mixture, GgufKeyWriter& keys);

inline constexpr std::string_view kExpertWidthKey = "expert_feed_forward_length";

bool has_router(const GgufFile& file, std::int64_t layer);

// ---- Listing weights, in the layer that has been started ----

void list_router(const ModelConfig& config, WeightList& list, std::string_view hugging_face);

/// The names of an expert's modules, in a folder that has tensors for each expert.
struct ExpertModules {
  std::string_view gate = "gate_proj";
  std::string_view up = "up_proj";
  std::string_view down = "down_proj";
};

/// Three stacks of matrices. Under `stack`, a folder has either modules for each expert, or the fused tensors
/// "gate_up_proj" and "down_proj".
void list_experts(const ModelConfig& config, const Mixture& mixture, WeightList& list, std::string_view stack,
                  const ExpertModules& modules = {});

/// Those two fused tensors as they are, for a family whose GGUF files have them too.
void list_fused_experts(const ModelConfig& config, const Mixture& mixture, WeightList& list, std::string_view stack);

// ---- Loading ----

SparseFeedForward load_sparse_feed_forward(const ModelConfig& config, const Mixture& mixture, const Weights& weights,
                                           std::int64_t layer);

}  // namespace treadle
