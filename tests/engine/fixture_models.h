#pragma once

// Tests that run on every small model, whatever its family and its kinds of state.

#include <gtest/gtest.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <initializer_list>
#include <string>
#include <vector>

#include "engine/random_model.h"
#include "models/family.h"
#include "support/model_runs.h"

namespace treadle::test {

/// The names of the fixtures of these structures, at any depth.
inline std::vector<std::string> fixture_models(std::initializer_list<Structure> structures) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(small_model(""))) {
    const std::filesystem::path& folder = entry.path();
    // An adapter's folder has no config.json.
    if (!exists(folder / "config.json")) continue;
    if (!exists(folder / "expected.safetensors") && !exists(folder / "expected.json")) continue;
    const Structure structure = Checkpoint(folder).config().family->structure;
    if (std::ranges::count(structures, structure) > 0) names.push_back(folder.lexically_relative(small_model("")));
  }
  std::ranges::sort(names);
  return names;
}

/// Those of them whose logits are recorded. The rest are for embeddings, and may have no head.
inline std::vector<std::string> generating_models(std::initializer_list<Structure> structures = {
                                                      Structure::decoder, Structure::encoder_decoder}) {
  std::vector<std::string> names = fixture_models(structures);
  std::erase_if(names, [](const std::string& name) { return !exists(small_model(name) / "expected.safetensors"); });
  return names;
}

inline std::string fixture_name(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::ranges::replace_if(name, [](char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

/// A sequence with a position for each token, in any model. In an encoder-decoder, the first token gives way to the
/// start token, and chooses a source of more than a page.
inline SequenceHandle start_sequence(Scheduler& scheduler, std::span<const TokenId> tokens, std::int64_t first_wanted) {
  if (!scheduler.limits().start_token) return scheduler.add(tokens, first_wanted);
  SequenceHandle sequence = scheduler.add(random_tokens(33 + tokens[0] % 9, tokens[0]), first_wanted);
  for (const TokenId token : tokens.subspan(1)) scheduler.append(*sequence, token);
  return sequence;
}

inline std::vector<float> sequence_logits(Engine& engine, std::span<const TokenId> tokens, std::int64_t first_wanted) {
  return finish(engine, *start_sequence(engine.scheduler(), tokens, first_wanted));
}

}  // namespace treadle::test
