#pragma once

// What a step learns from, and at what rate. Both follow from its number alone, which is what lets a run resume.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace treadle::train {

/// How the learning rate falls to 0 after the warm-up, if it does.
enum class Decay : std::uint8_t { cosine, linear, constant };
inline constexpr std::string_view kDecayNames[] = {"cosine", "linear", "constant"};

struct ScheduleOptions {
  /// Examples in a step. The last step of an epoch may have fewer.
  std::int64_t batch = 8;
  std::int64_t epochs = 3;
  /// In place of `epochs`.
  std::optional<std::int64_t> steps;
  float learning_rate = 2e-4F;
  /// In steps. The default is a twentieth of all.
  std::optional<std::int64_t> warmup;
  Decay decay = Decay::cosine;
  bool shuffle = true;
};

/// The numbers below `count`, in an order that depends only on the arguments.
std::vector<std::int64_t> shuffled(std::int64_t count, std::uint64_t seed, std::int64_t epoch);

/// Steps are counted from 0.
class Schedule {
 public:
  Schedule(const ScheduleOptions& options, std::int64_t examples, std::uint64_t seed);

  std::int64_t steps() const { return steps_; }
  std::int64_t warmup() const { return warmup_; }

  /// As transformers has it, the warm-up rises from 0.
  double learning_rate(std::int64_t step) const;

  /// The numbers of a step's examples.
  std::vector<std::int64_t> batch(std::int64_t step);

 private:
  ScheduleOptions options_;
  std::int64_t examples_;
  std::uint64_t seed_;
  std::int64_t epoch_steps_;
  std::int64_t steps_;
  std::int64_t warmup_;
  /// The order of the epoch that was last asked for.
  std::int64_t epoch_ = -1;
  std::vector<std::int64_t> order_;
};

}  // namespace treadle::train
