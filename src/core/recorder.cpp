#include "core/recorder.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "core/graph.h"
#include "core/tensor_data.h"

namespace treadle {
namespace {

thread_local std::vector<Recorder*> live;

std::uint64_t current_trace() { return Trace::current() != nullptr ? Trace::current()->id() : 0; }

}  // namespace

Versions versions_of(std::span<const Tensor> tensors) {
  Versions versions;
  for (const Tensor& tensor : tensors) versions.push_back(tensor.data().buffer->version());
  return versions;
}

Recorder::Recorder(std::span<const Tensor> sources) : trace_(current_trace()) {
  for (const Tensor& source : sources) followed_.insert(source.data().buffer);
  live.push_back(this);
}

Recorder::~Recorder() { std::erase(live, this); }

bool Recorder::is_any_live() { return !live.empty(); }

bool Recorder::is_followed(const Tensor& tensor) {
  return std::ranges::any_of(live, [&](const Recorder* recorder) { return recorder->follows(tensor); });
}

void Recorder::offer(const Node& node, const Versions& input_versions) {
  for (Recorder* recorder : live) {
    if (recorder->is_in_own_trace()) recorder->consider(node, input_versions);
  }
}

void Recorder::cut() {
  for (Recorder* recorder : live) {
    if (recorder->is_in_own_trace()) ++recorder->segment_;
  }
}

bool Recorder::follows(const Tensor& tensor) const { return followed_.contains(tensor.data().buffer); }

bool Recorder::is_in_own_trace() const { return trace_ == current_trace(); }

std::vector<Record> Recorder::stop() {
  std::erase(live, this);
  followed_.clear();
  return std::move(records_);
}

void Recorder::consider(const Node& node, const Versions& input_versions) {
  std::vector<bool> followed;
  for (const Tensor& input : node.inputs) followed.push_back(follows(input));
  const auto is_constant = [](const Tensor& output) { return is_integer(output.dtype()); };
  if (std::ranges::count(followed, true) == 0 || std::ranges::all_of(node.outputs, is_constant)) return;
  if (node.live_rows) fail<UnsupportedError>("{}: a value with live rows has no gradient", node.op.name());

  for (const Tensor& output : node.outputs) {
    if (!is_constant(output)) followed_.insert(output.data().buffer);
  }
  records_.push_back({node, std::move(followed), input_versions, versions_of(node.outputs), segment_});
}

Recorder::Pause::Pause() { paused_.swap(live); }

Recorder::Pause::~Pause() { paused_.swap(live); }

}  // namespace treadle
