#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/embedding_input.h"
#include "engine/engine.h"
#include "engine/packed_inputs.h"

namespace treadle {

/// A better chunk than kDefaultChunk: whole texts leave part of a step empty, and nobody waits for a next token.
inline constexpr std::int64_t kEmbeddingChunk = 1024;

/// A loaded model that turns whole texts into vectors, or into scores if it pools by its ranking head.
///
/// A step packs texts end to end, with no padding and no cache, and is traced once for each bucket of tokens and of
/// texts. On the CPU, a text's bits do not depend on its neighbours. It keeps nothing between steps, so the queue is
/// the caller's, who may drop or reorder texts at any time. It serves one thread at a time, but for check().
class Embedder {
 public:
  /// `options.memory.context` takes the place of the module list's limit, and `pooling` that of its pooling. Throws
  /// what read_module_list() and Engine's constructor do, before it loads anything.
  Embedder(const Checkpoint& checkpoint, const Devices& devices, const EngineOptions& options = {},
           std::optional<Pooling> pooling = {});

  const ModuleList& modules() const { return modules_; }

  /// Throws LimitError, with both counts, for an input that is too long, IndexError for a token or a segment that the
  /// model lacks, and UnsupportedError for RoBERTa's padding token.
  void check(const EmbeddingInput& input) const;

  /// How many of the first inputs one step takes: those that fit a chunk together, and always the first.
  std::size_t step_size(std::span<const EmbeddingInput> inputs) const;

  /// Runs that step, and returns a result for each of its inputs: `modules().dimensions` values, or with no pooling as
  /// many for each token. Throws what check() does, and ValueError if a result is not finite.
  std::vector<std::vector<float>> step(std::span<const EmbeddingInput> inputs);

 private:
  /// [tokens, width] on the host.
  std::vector<float> hidden_states(std::span<const PackedText> texts);
  Tensor forward(const PackedBucket& bucket) const;
  Program& plan_for(const PackedBucket& exact);
  std::vector<float> finish(std::span<const float> states, std::int64_t first_pooled) const;

  ModelConfig config_;
  EngineOptions options_;
  ModuleList modules_;
  LayerDevices devices_;
  /// In one step.
  std::int64_t most_tokens_;
  std::unique_ptr<const Model> model_;
  PackedInputs inputs_;
  std::shared_ptr<Arena> arena_ = make_arena();
  std::map<PackedBucket, Program> plans_;
};

}  // namespace treadle
