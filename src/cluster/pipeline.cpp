#include "cluster/pipeline.h"

#include <map>
#include <utility>

#include "base/log.h"
#include "cluster/stage.h"
#include "core/tensor_data.h"

namespace treadle::cluster {
namespace {

/// From the hidden states that have come back to logits, with a program for each bucket of rows.
class Head {
 public:
  Head(const Stage& stage, const ModelConfig& config, std::int64_t chunk, Execution execution, Device& device)
      : stage_(stage),
        is_eager_(execution == Execution::eager),
        count_(empty({1}, DType::i32, device)),
        hidden_(allocate(dense_layout(DType::f32, {chunk, config.width}), device, MemoryUse::gradual)),
        logits_(allocate(dense_layout(DType::f32, {chunk, config.vocabulary}), device, MemoryUse::gradual)) {}

  void run(std::span<const float> hidden) {
    const auto rows = static_cast<std::int32_t>(std::ssize(hidden) / hidden_.size(1));
    write_bytes(count_, std::as_bytes(std::span(&rows, 1)));
    write_bytes(hidden_, std::as_bytes(hidden));
    if (is_eager_) {
      copy(forward(rows), slice(logits_, 0, 0, rows));
      return;
    }
    const std::int64_t bucket = round_to_bucket(rows, hidden_.size(0));
    if (!programs_.contains(bucket)) {
      const std::string title = fmt::format("the plan of the head for {} rows", bucket);
      programs_.emplace(bucket, stage_.runner().compile(title, [&] { return std::vector{forward(bucket)}; }));
    }
    const Tensor logits = slice(logits_, 0, 0, bucket);
    programs_.at(bucket).run_into({}, {&logits, 1});
  }

  void read(std::int64_t row, std::span<float> logits) const {
    read_bytes(slice(logits_, 0, row, row + 1), std::as_writable_bytes(logits));
  }

 private:
  Tensor forward(std::int64_t rows) const {
    const Tensor hidden = slice(hidden_, 0, 0, rows);
    return stage_.model().logits(rows > 1 ? with_live_rows(hidden, count_) : hidden);
  }

  const Stage& stage_;
  bool is_eager_;
  Tensor count_;
  Tensor hidden_;
  Tensor logits_;
  std::map<std::int64_t, Program> programs_;
};

/// Keeps as many steps under way as there are ranks.
class Pipeline final : public Stepper {
 public:
  Pipeline(Peers& peers, const Checkpoint& checkpoint, const Devices& devices, const EngineOptions& options,
           const Assignment& assignment)
      : peers_(peers),
        stage_(peers, checkpoint, devices, options, assignment),
        head_(stage_, checkpoint.config(), assignment.limits.chunk, options.execution, *devices.all.front()),
        recent_(peers.size()) {
    for (int rank = 1; rank < peers.size(); ++rank) peers.receive(rank);  // it has loaded
  }

  /// Lets the ring run empty, so that no message is left on its way.
  ~Pipeline() override {
    try {
      stage_.stop();
      await(started_);
      peers_.receive(peers_.size() - 1);
    } catch (const std::exception& error) {
      log(LogLevel::debug, "the ranks could not be stopped: {}", error.what());
    }
  }

  std::int64_t depth() const override { return std::ssize(recent_); }

  StepId start(std::span<const Slice> step) override {
    peers_.check();
    await(started_ + 1 - depth());
    const std::span<const LogitRow> rows = stage_.step(step);
    at(++started_).rows.assign(rows.begin(), rows.end());
    return started_;
  }

  std::span<const LogitRow> finish(StepId step) override {
    const Step& own = at(step);
    if (own.rows.empty()) return {};
    await(step);
    head_.run(own.hidden);
    return own.rows;
  }

  void read_logits(std::int64_t row, std::span<float> logits) const override { head_.read(row, logits); }
  void copy_slot(PageId from, PageId to) override { stage_.copy_slot(from, to); }

 private:
  struct Step {
    std::vector<LogitRow> rows;
    std::vector<float> hidden;
  };

  Step& at(StepId step) { return recent_[step % depth()]; }

  /// Takes the last rank's answers up to this step's.
  void await(StepId step) {
    for (; answered_ < step; ++answered_) {
      at(answered_ + 1).hidden = Reader(peers_.receive(peers_.size() - 1)).get<std::vector<float>>();
    }
  }

  Peers& peers_;
  Stage stage_;
  Head head_;
  std::vector<Step> recent_;
  StepId started_ = 0;
  StepId answered_ = 0;
};

}  // namespace

std::unique_ptr<Engine> lead(Peers& peers, const Checkpoint& checkpoint, const Devices& devices,
                             const EngineOptions& options) {
  const Assignment assignment = agree(peers, checkpoint, devices, options);
  return std::make_unique<Engine>(assignment.limits,
                                  std::make_unique<Pipeline>(peers, checkpoint, devices, options, assignment));
}

void follow(Peers& peers, const Checkpoint& checkpoint, const Devices& devices, const EngineOptions& options) {
  Stage stage(peers, checkpoint, devices, options, agree(peers, checkpoint, devices, options));
  peers.send(0, {});
  while (stage.obey()) {
  }
}

}  // namespace treadle::cluster
