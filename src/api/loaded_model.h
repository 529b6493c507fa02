#pragma once

#include <exception>
#include <mutex>
#include <optional>
#include <string_view>

#include "api/shared_batcher.h"
#include "api/shared_embedder.h"
#include "engine/generation_defaults.h"
#include "engine/model_text.h"
#include "text/grammar/constraint.h"
#include "treadle/engine.h"

namespace treadle::api {

class Watch;

/// All that stands behind an engine::Model. Any thread may call any function. Those that return a part throw if the
/// model lacks it.
class LoadedModel {
 public:
  LoadedModel(std::string_view name, const engine::LoadOptions& options, const engine::Control& control);

  const engine::ModelInfo& info() const { return info_; }
  const GenerationDefaults& defaults() const { return defaults_; }

  const Tokenizer& tokenizer() const;
  const ChatTemplate& chat_template() const;

  /// It is made on first use, since few callers give a schema.
  const TokenIndex& token_index();

  /// Throws UnsupportedError unless it was loaded for this.
  void require(engine::Task task) const;

  SharedBatcher& batcher();
  SharedEmbedder& embedder(engine::Task task);

 private:
  void load(std::string_view name, const engine::LoadOptions& options, Watch& watch);
  void read_text(const ModelText& text);
  void load_weights(const Checkpoint& checkpoint, const Devices& devices, const EngineOptions& options,
                    std::optional<Pooling> pooling);

  engine::ModelInfo info_;
  std::optional<Tokenizer> tokenizer_;
  std::optional<ChatTemplate> chat_template_;
  /// Why the template cannot be read, which matters only to a chat.
  std::exception_ptr template_error_;
  GenerationDefaults defaults_;

  std::mutex index_mutex_;
  std::optional<TokenIndex> token_index_;

  std::optional<SharedBatcher> batcher_;
  std::optional<SharedEmbedder> embedder_;
};

}  // namespace treadle::api
