// A token's logits do not depend on threads, chunks, neighbours, pages or the way of execution.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <set>

#include "engine/fixture_models.h"

namespace treadle::test {
namespace {

struct Way {
  int threads = 1;
  std::int64_t chunk = 512;
  Execution execution = Execution::fused;
  /// Among other sequences, in scattered pages.
  bool crowded = false;
  std::int64_t first_wanted = 0;
};

std::string to_string(const Way& way) {
  return fmt::format("{} threads, chunk {}, execution {}, {}, logits from {}", way.threads, way.chunk,
                     static_cast<int>(way.execution), way.crowded ? "crowded" : "alone", way.first_wanted);
}

/// Runs the prompt in three parts, while other sequences come, decode and go around it.
std::vector<float> logits_in_a_crowd(Engine& engine, std::span<const TokenId> prompt, std::int64_t first_wanted) {
  Scheduler& scheduler = engine.scheduler();
  SequenceHandle leaver = start_sequence(scheduler, random_tokens(3, 11), 1);
  const SequenceHandle decoder = start_sequence(scheduler, random_tokens(2, 12), 1);
  const SequenceHandle sequence = start_sequence(scheduler, prompt.first(5), first_wanted);
  const SequenceHandle follower = start_sequence(scheduler, random_tokens(4, 13), kNoLogits);
  std::vector<float> logits = finish(engine, *sequence);
  leaver.reset();
  for (const std::span<const TokenId> part : {prompt.subspan(5, 1), prompt.subspan(6)}) {
    for (const TokenId token : part) scheduler.append(*sequence, token);
    scheduler.append(*decoder, 7);
    const std::vector<float> more = finish(engine, *sequence);
    logits.insert(logits.end(), more.begin(), more.end());
  }
  return logits;
}

struct Subject {
  Checkpoint checkpoint;
  DType kv_type;
  std::vector<TokenId> prompt;

  std::vector<float> logits(const std::string& isa, const Way& way) const {
    Engine engine(checkpoint, open_device("cpu", {.threads = way.threads, .isa = isa}),
                  {.memory = {.kv_type = kv_type, .context = std::ssize(prompt), .sequences = 3},
                   .chunk = way.chunk,
                   .execution = way.execution});
    if (way.crowded) sequence_logits(engine, std::span(prompt).last(2), 0);  // so that a page or slot is recycled
    fill_cache_with_nan(engine);
    return way.crowded ? logits_in_a_crowd(engine, prompt, way.first_wanted)
                       : sequence_logits(engine, prompt, way.first_wanted);
  }

  void expect_same_bits(std::initializer_list<Way> ways) const {
    const std::int64_t vocabulary = checkpoint.config().vocabulary;
    ASSERT_FALSE(cpu_instruction_sets().empty());
    for (const std::string& isa : cpu_instruction_sets()) {
      const std::vector<float> plain = logits(isa, {});
      ASSERT_EQ(plain.size(), prompt.size() * vocabulary);
      ASSERT_GT(std::set(plain.end() - 2 * vocabulary, plain.end()).size(), vocabulary * 3 / 2)
          << "the logits say too little";
      for (const Way& way : ways) {
        const std::span<const float> expected = std::span(plain).subspan(way.first_wanted * vocabulary);
        const std::vector<float> actual = logits(isa, way);
        ASSERT_EQ(actual.size(), expected.size()) << to_string(way);
        const auto same = [](float a, float b) {
          return std::bit_cast<std::uint32_t>(a) == std::bit_cast<std::uint32_t>(b);
        };
        const auto differs = std::mismatch(actual.begin(), actual.end(), expected.begin(), same).first;
        EXPECT_TRUE(differs == actual.end()) << isa << ", " << to_string(way) << ": position "
                                             << way.first_wanted + (differs - actual.begin()) / vocabulary;
      }
    }
  }

  /// Every value of every choice, in few runs.
  void expect_same_bits_in_mixed_ways() const {
    expect_same_bits({{.threads = 2, .chunk = 1},
                      {.threads = 3, .chunk = 7, .execution = Execution::eager, .crowded = true},
                      {.threads = 2, .chunk = 16, .execution = Execution::unfused, .first_wanted = 19},
                      {.threads = 64, .crowded = true, .first_wanted = std::ssize(prompt) - 1}});
  }
};

std::vector<DType> weight_types() {
  std::vector<DType> types(all_dtypes().begin(), all_dtypes().end());
  std::erase_if(types, is_integer);
  return types;
}

std::string dtype_name(const testing::TestParamInfo<DType>& info) { return std::string(name(info.param)); }

class SameBitsForWeights : public testing::TestWithParam<DType> {};

TEST_P(SameBitsForWeights, InMixedWays) {
  Subject{random_model("llama", GetParam()).open(), DType::f16, random_tokens(37, 1)}.expect_same_bits_in_mixed_ways();
}

INSTANTIATE_TEST_SUITE_P(Each, SameBitsForWeights, testing::ValuesIn(weight_types()), dtype_name);

class SameBitsForCache : public testing::TestWithParam<DType> {};

TEST_P(SameBitsForCache, InMixedWays) {
  Subject{random_model("qwen3", DType::q4_k).open(), GetParam(), random_tokens(70, 2)}.expect_same_bits_in_mixed_ways();
  Subject{random_model("gpt2", DType::f16).open(), GetParam(), random_tokens(37, 3)}.expect_same_bits_in_mixed_ways();
}

INSTANTIATE_TEST_SUITE_P(Each, SameBitsForCache, testing::Values(DType::f32, DType::f16, DType::bf16, DType::q8_0),
                         dtype_name);

class SameBitsPastAChunk : public testing::TestWithParam<DType> {};

TEST_P(SameBitsPastAChunk, OneChoiceAtATime) {
  const Subject subject{random_model("llama", GetParam()).open(), DType::f16, random_tokens(555, 4)};
  subject.expect_same_bits({{.threads = 2},
                            {.threads = 3},
                            {.threads = 64},
                            {.chunk = 1},
                            {.threads = 3, .chunk = 1, .first_wanted = 500},
                            {.chunk = 7},
                            {.execution = Execution::eager},
                            {.execution = Execution::unfused},
                            {.crowded = true},
                            {.first_wanted = 554}});
}

INSTANTIATE_TEST_SUITE_P(Each, SameBitsPastAChunk, testing::Values(DType::f32, DType::q4_0), dtype_name);

class SameBitsForModel : public testing::TestWithParam<std::string> {};

TEST_P(SameBitsForModel, InMixedWays) {
  const Checkpoint checkpoint(small_model(GetParam()));
  const bool is_short = checkpoint.config().family->positions == Positions::learned;
  Subject{checkpoint, DType::f16, random_tokens(is_short ? 45 : 90, 5)}.expect_same_bits_in_mixed_ways();
}

INSTANTIATE_TEST_SUITE_P(Each, SameBitsForModel, testing::ValuesIn(generating_models()), fixture_name);

}  // namespace
}  // namespace treadle::test
