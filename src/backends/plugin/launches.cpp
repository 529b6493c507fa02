#include "backends/plugin/launches.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "backends/plugin/node_view.h"
#include "base/fail.h"
#include "base/float_mode.h"
#include "base/log.h"
#include "core/apply.h"
#include "core/launch_watch.h"
#include "core/timeline.h"

namespace treadle::plugin {
namespace {

class PluginKernel final : public Kernel {
 public:
  PluginKernel(std::shared_ptr<Runtime> runtime, const treadle_plugin_op* op, NodeSpec spec)
      : runtime_(std::move(runtime)),
        op_(op),
        node_(std::move(spec)),
        is_idle_(writes_nothing(node_.spec())),
        addresses_(node_.spec().inputs.size() + node_.spec().outputs.size()) {
    if (is_idle_ || op_ == nullptr || op_->prepare == nullptr) return;
    runtime_->note_work();
    runtime_->check(op_->prepare(runtime_->handle(), node_.get(), &prepared_), fmt::format("preparing {}", op_->name));
  }

  ~PluginKernel() override {
    if (is_idle_ || op_ == nullptr || op_->release == nullptr) return;
    const std::scoped_lock lock(runtime_->mutex);
    runtime_->settle();
    op_->release(runtime_->handle(), prepared_.state);
  }

  std::int64_t scratch_bytes() const override { return std::max<std::int64_t>(prepared_.workspace_bytes, 0); }

  const NodeSpec& spec() const { return node_.spec(); }

  bool may_meet_bad_index() const {
    const auto holds_indices = [](const Layout& input) {
      return input.dtype == DType::i32 || input.dtype == DType::i64;
    };
    return spec().has_live_rows || std::ranges::any_of(spec().inputs, holds_indices);
  }

  void queue(const Launch& launch) const {
    if (is_idle_) return;
    treadle_plugin_address* const inputs = addresses_.data();
    treadle_plugin_address* const outputs = inputs + launch.inputs.size();
    const auto seen = [&](Address address) { return runtime_->address_of(address); };
    std::ranges::transform(launch.inputs, inputs, seen);
    std::ranges::transform(launch.outputs, outputs, seen);
    runtime_->note_work();
    if (op_ == nullptr) return copy_bytes(*inputs, *outputs);
    const treadle_plugin_launch call{.size = sizeof call,
                                     .node = node_.get(),
                                     .state = prepared_.state,
                                     .inputs = inputs,
                                     .outputs = outputs,
                                     .workspace = seen(launch.scratch),
                                     .live_rows = seen(launch.live_rows)};
    runtime_->check(op_->launch(runtime_->handle(), &call), op_->name);
  }

 private:
  void copy_bytes(treadle_plugin_address from, treadle_plugin_address to) const {
    const std::int64_t bytes = extent_bytes(spec().inputs[0]);
    if (runtime_->pool() != nullptr) {
      return runtime_->check(runtime_->table().copy(runtime_->handle(), from, to, bytes), "a copy");
    }
    runtime_->finish();
    std::memcpy(treadle_plugin_pointer(to), treadle_plugin_pointer(from), bytes);
  }

  std::shared_ptr<Runtime> runtime_;
  const treadle_plugin_op* op_;
  NodeView node_;
  bool is_idle_;
  treadle_plugin_kernel prepared_{.size = sizeof(treadle_plugin_kernel)};
  /// Of the launch at hand, under the runtime's mutex.
  mutable std::vector<treadle_plugin_address> addresses_;
};

const PluginKernel& kernel_of(const Launch& launch) { return static_cast<const PluginKernel&>(*launch.kernel); }

/// A plug-in's finish() does not say whose index was bad, so it is asked before another thread can queue anything.
bool must_wait(std::span<const Launch> launches) {
  return std::ranges::any_of(launches, [](const Launch& launch) { return kernel_of(launch).may_meet_bad_index(); });
}

class Graph final : public Recording {
 public:
  Graph(std::shared_ptr<Runtime> runtime, std::span<const Launch> launches)
      : runtime_(std::move(runtime)), launches_(launches), must_wait_(must_wait(launches)) {
    runtime_->check(runtime_->table().begin_capture(runtime_->handle()), "a capture");
    try {
      for (const Launch& launch : launches) kernel_of(launch).queue(launch);
    } catch (...) {
      // The first error says more than any that follows.
      if (end_capture() == nullptr) release();
      throw;
    }
    runtime_->check(end_capture(), "a capture");
  }

  ~Graph() override { release(); }

  void start() override {
    const std::scoped_lock lock(runtime_->mutex);
    if (is_timeline_kept()) return run_launches(*runtime_, launches_);
    runtime_->note_work();
    runtime_->check(runtime_->table().replay(runtime_->handle(), graph_), "a replay");
    if (must_wait_) runtime_->finish();
  }

  /// start() has thrown them.
  void report_faults() override {}

 private:
  const treadle_plugin_error* end_capture() { return runtime_->table().end_capture(runtime_->handle(), &graph_); }

  void release() {
    const std::scoped_lock lock(runtime_->mutex);
    runtime_->settle();
    runtime_->table().release_graph(runtime_->handle(), graph_);
  }

  std::shared_ptr<Runtime> runtime_;
  std::span<const Launch> launches_;
  bool must_wait_;
  void* graph_ = nullptr;
};

void queue_and_time(Runtime& runtime, const Launch& launch) {
  const PluginKernel& kernel = kernel_of(launch);
  runtime.finish();
  const TimelineClock::time_point start = TimelineClock::now();
  kernel.queue(launch);
  runtime.finish();
  note_on_timeline(runtime.info().name, kernel.spec().op.name(), kernel.spec(), start);
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(std::shared_ptr<Runtime> runtime, const treadle_plugin_op* op, NodeSpec spec) {
  return std::make_unique<PluginKernel>(std::move(runtime), op, std::move(spec));
}

void run_launches(Runtime& runtime, std::span<const Launch> launches) {
  const StandardFloatMode float_mode;
  try {
    for (const Launch& launch : launches) {
      is_timeline_kept() ? queue_and_time(runtime, launch) : kernel_of(launch).queue(launch);
    }
  } catch (...) {
    // The operands may be freed now, and the next call should meet no error of this one.
    runtime.settle();
    throw;
  }
  // Anybody may read host memory, without asking.
  if (runtime.pool() == nullptr || must_wait(launches)) runtime.finish();
}

std::unique_ptr<Recording> record_launches(const std::shared_ptr<Runtime>& runtime, std::span<const Launch> launches) {
  if (!runtime->captures || launches.empty()) return nullptr;
  try {
    return std::make_unique<Graph>(runtime, launches);
  } catch (const Error& error) {
    runtime->captures = false;
    note_failed_capture(error.what());
    log(LogLevel::warning, "{}; kernels are launched one by one from now on", error.what());
    return nullptr;
  }
}

}  // namespace treadle::plugin
