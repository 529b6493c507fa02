#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "engine/scheduler.h"
#include "models/config.h"
#include "models/model.h"
#include "ops/paged_attention.h"
#include "treadle/program.h"

namespace treadle {

enum class Execution : std::uint8_t { fused, unfused, eager };

/// Says whose a row of logits is: they predict the token after `position`.
struct LogitRow {
  const Sequence* sequence = nullptr;
  std::int64_t position = 0;
};

/// Runs steps through a model, and owns the KV cache.
///
/// The model is traced once for each bucket of tokens and of wanted rows, when that is first met. All else about a step
/// is data, so a step in a known bucket allocates and compiles nothing.
class Runner {
 public:
  Runner(std::shared_ptr<const Model> model, const ModelConfig& config, const SchedulerLimits& limits, DType kv_type,
         Execution execution, Device& device);

  /// Returns the rows of logits that the step gave. They last until the next.
  std::span<const LogitRow> run(std::span<const Slice> step);

  /// Copies a row of the last step's logits to the host.
  void read_logits(std::int64_t row, std::span<float> logits) const;

  /// One entry for each layer.
  std::span<const KvPages> cache() const { return cache_; }

 private:
  /// What a step's program reads. All are i32.
  enum Input : std::uint8_t {
    kTokens,
    kPositions,
    kSequences,
    kTokenCount,
    kWantedIndices,
    kWantedPositions,
    kWantedSequences,
    kWantedCount,
    kPageTable,
  };
  static constexpr int kInputs = kPageTable + 1;

  /// The shape of a step.
  struct Bucket {
    std::int64_t tokens = 0;
    std::int64_t rows = 0;
    bool wants_all = false;

    auto operator<=>(const Bucket&) const = default;
  };

  struct Plan {
    Tensor logits;
    Program program;
  };

  /// Uploads the step, and returns its exact shape.
  Bucket stage(std::span<const Slice> step);
  Tensor forward(const Bucket& bucket) const;
  Plan& plan_for(const Bucket& exact);

  std::shared_ptr<const Model> model_;
  SchedulerLimits limits_;
  Execution execution_;
  std::vector<KvPages> cache_;

  std::array<std::vector<std::int32_t>, kInputs> staged_;
  std::array<Tensor, kInputs> inputs_;
  std::vector<LogitRow> rows_;
  /// Has a row for each token of the largest step, which takes up memory only once a step wants it.
  Tensor logits_;

  std::shared_ptr<Arena> arena_ = make_arena();
  std::map<Bucket, Plan> plans_;
};

}  // namespace treadle
