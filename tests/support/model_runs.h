#pragma once

#include <cstring>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "core/tensor_data.h"
#include "engine/engine.h"
#include "support/test_file.h"

namespace treadle::test {

/// The folder of one of the models that tests/oracles/small_models.py writes. Its GGUF form is in it, as model.gguf.
inline std::filesystem::path small_model(const std::string& name) { return test_file("models/fixtures") / name; }

inline std::vector<TokenId> tokens_of(const Tensor& ids) {
  std::vector<TokenId> tokens;
  for (const float token : to_floats(ids)) tokens.push_back(static_cast<TokenId>(token));
  return tokens;
}

/// Steps until the sequence has no token pending, and returns its rows of logits end to end.
inline std::vector<float> finish(Engine& engine, const Sequence& sequence) {
  std::vector<float> all;
  while (sequence.pending() > 0) {
    const std::span<const LogitRow> rows = engine.step();
    for (std::int64_t row = 0; row < std::ssize(rows); ++row) {
      if (rows[row].sequence != &sequence) continue;
      const std::span<const float> logits = engine.logits(row);
      all.insert(all.end(), logits.begin(), logits.end());
    }
  }
  return all;
}

/// The logits of a prompt from `first_wanted` on, row after row.
inline std::vector<float> logits_of(Engine& engine, std::span<const TokenId> prompt, std::int64_t first_wanted = 0) {
  return finish(engine, *engine.scheduler().add(prompt, first_wanted));
}

/// The same for an encoder-decoder, whose decoder reads its start token, at position 0, and then `target`.
inline std::vector<float> logits_of(Engine& engine, std::span<const TokenId> source, std::span<const TokenId> target,
                                    std::int64_t first_wanted = 0) {
  const SequenceHandle sequence = engine.scheduler().add(source, first_wanted);
  for (const TokenId token : target) engine.scheduler().append(*sequence, token);
  return finish(engine, *sequence);
}

/// All the pages and slots of all layers.
inline std::vector<Tensor> cache_tensors(const Engine& engine) {
  std::vector<Tensor> tensors;
  for (const LayerCache& cache : engine.runner().cache()) {
    tensors.insert(tensors.end(), {cache.own.keys, cache.own.values, cache.source.keys, cache.source.values});
    tensors.insert(tensors.end(), cache.recurrent.begin(), cache.recurrent.end());
  }
  std::erase_if(tensors, [](const Tensor& tensor) { return !tensor; });
  return tensors;
}

/// For an engine on the CPU. Bytes of all ones are NaN in each float type, and in the scale of a q8_0 block.
inline void fill_cache_with_nan(const Engine& engine) {
  for (const Tensor& tensor : cache_tensors(engine)) {
    std::memset(tensor.data().buffer->host(), 0xFF, tensor.data().buffer->bytes());
  }
}

}  // namespace treadle::test
