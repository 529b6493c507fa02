#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "engine/embedder.h"
#include "io/json.h"
#include "support/test_file.h"

namespace treadle::test {

/// The folder of one of the models that tests/oracles/embedding_models.py writes, and the names of all.
inline std::filesystem::path small_embedder(const std::string& name) {
  return test_file("models/fixtures/embedding") / name;
}

inline std::vector<std::string> small_embedders() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(small_embedder(""))) {
    names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

/// Steps until every input has its result.
inline std::vector<std::vector<float>> embed_all(Embedder& embedder, const std::vector<EmbeddingInput>& inputs) {
  std::vector<std::vector<float>> all;
  while (all.size() < inputs.size()) {
    for (std::vector<float>& result : embedder.step(std::span(inputs).subspan(all.size()))) {
      all.push_back(std::move(result));
    }
  }
  return all;
}

inline EmbeddingInput recorded_input(const std::filesystem::path& folder) {
  const JsonValue recorded = JsonValue::read(folder / "expected.json");
  return {recorded.get<std::vector<int>>("tokens"), recorded.get<std::vector<int>>("segments")};
}

/// For the recorded input, which follows a short neighbour.
inline void expect_recorded_states(const std::filesystem::path& folder, const Checkpoint& checkpoint,
                                   const Devices& devices) {
  Embedder embedder(checkpoint, devices, {.memory = {.context = checkpoint.config().context}}, Pooling::none);
  const std::vector<float> states = embed_all(embedder, {{.tokens = {7, 8, 9}}, recorded_input(folder)}).at(1);
  const auto expected = JsonValue::read(folder / "expected.json").get<std::vector<float>>("states");
  ASSERT_EQ(states.size(), expected.size());
  for (std::size_t at = 0; at < states.size(); ++at) ASSERT_NEAR(states[at], expected[at], 1e-3) << folder << at;
}

}  // namespace treadle::test
