#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/embedder.h"
#include "treadle/engine.h"

namespace treadle::api {

/// An Embedder for any number of threads, which take turns step by step.
class SharedEmbedder {
 public:
  SharedEmbedder(const Checkpoint& checkpoint, const Devices& devices, const EngineOptions& options,
                 std::optional<Pooling> pooling, const Tokenizer& tokenizer);

  const ModuleList& modules() const { return embedder_.modules(); }

  /// A result for each text, which with a query is the second of a pair. Every text is checked before any is computed.
  std::vector<std::vector<float>> run(std::optional<std::string_view> query, std::span<const std::string> texts,
                                      const engine::EmbedOptions& options, const engine::Control& control);

 private:
  EmbeddingText text_for(const engine::EmbedOptions& options) const;

  /// Gives no result if its turn has not come within one heartbeat.
  std::vector<std::vector<float>> try_step(std::span<const EmbeddingInput> inputs);

  Embedder embedder_;
  EmbeddingText plain_text_;

  /// Guards `turns_`, whose first may use the embedder. A mutex alone would let one long call keep the others out.
  std::mutex mutex_;
  std::condition_variable turn_ended_;
  std::vector<const void*> turns_;
};

}  // namespace treadle::api
