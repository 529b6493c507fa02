#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "support/test_file.h"

namespace treadle::test {

/// The folder of one of the models that tests/oracles/small_models.py writes. Its GGUF form is in it, as model.gguf.
inline std::filesystem::path small_model(const std::string& name) { return test_file("models/fixtures") / name; }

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

}  // namespace treadle::test
