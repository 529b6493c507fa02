#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <unordered_set>
#include <vector>

#include "core/buffer.h"
#include "core/node.h"

namespace treadle {

using Versions = std::vector<std::uint64_t>;

/// That of each tensor's buffer.
Versions versions_of(std::span<const Tensor> tensors);

/// A node that has run, or been traced, and may have to be differentiated.
struct Record {
  Node node;
  /// For each input, whether it depends on a source.
  std::vector<bool> followed;
  Versions input_versions;
  Versions output_versions;
  /// How many times the recorder had been cut.
  std::int64_t segment = 0;
};

/// Until it is stopped, keeps the nodes of its thread that depend on some sources. It follows buffers, not handles, so
/// it misses no view, whenever that was made. Several can be live at once.
class Recorder {
 public:
  explicit Recorder(std::span<const Tensor> sources);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  static bool is_any_live();

  /// Whether a live recorder would keep a node that reads `tensor`.
  static bool is_followed(const Tensor& tensor);

  /// Shows each live recorder a node that has just run. `input_versions` are from before that.
  static void offer(const Node& node, const Versions& input_versions);

  /// Starts a new segment in each live recorder.
  static void cut();

  bool follows(const Tensor& tensor) const;

  /// Whether ops are now run or traced as they were when it began.
  bool is_in_own_trace() const;

  /// Hands over the records, in order.
  std::vector<Record> stop();

  /// While one lives, no recorder that was live on its thread sees anything.
  class Pause {
   public:
    Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();

   private:
    std::vector<Recorder*> paused_;
  };

 private:
  void consider(const Node& node, const Versions& input_versions);

  std::uint64_t trace_;
  std::int64_t segment_ = 0;
  std::unordered_set<std::shared_ptr<Buffer>> followed_;
  std::vector<Record> records_;
};

}  // namespace treadle
