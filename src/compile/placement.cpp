#include "compile/placement.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/log.h"
#include "core/device.h"
#include "core/tensor_data.h"
#include "ops/copy.h"
#include "ops/transfer.h"

namespace treadle {
namespace {

const Buffer* buffer_of(const Tensor& tensor) { return tensor.data().buffer.get(); }

Tensor stand_in(const Layout& layout, Device& device) {
  return Tensor({&device, std::make_shared<StandIn>(extent_bytes(layout), 0), 0, layout});
}

/// All of a tensor's buffer. A packed tensor is that already.
Tensor whole_of(const Tensor& tensor) {
  const TensorData& data = tensor.data();
  if (tensor.is_packed()) return tensor;
  const std::int64_t bytes = data.buffer->bytes();
  const bool fills_it = tensor.is_contiguous() && extent_bytes(data.layout) == bytes;
  return Tensor({data.device, data.buffer, 0, fills_it ? data.layout : dense_layout(DType::i8, {bytes})});
}

class LentBuffer final : public Buffer {
 public:
  explicit LentBuffer(std::shared_ptr<Buffer> lent) : Buffer(lent->bytes(), lent->host()), lent_(std::move(lent)) {}

 private:
  std::shared_ptr<Buffer> lent_;
};

void log_once(const std::string& line) {
  static std::mutex mutex;
  static auto* const said = new std::set<std::string>;
  const std::scoped_lock lock(mutex);
  if (said->insert(line).second) log(LogLevel::info, "{}", line);
}

class Placer {
 public:
  Placer(const Graph& graph, Device* fallback) : fallback_(fallback) {
    for (const Tensor& input : graph.inputs) filled_.insert(buffer_of(input));
    exposed_ = filled_;
    for (const Tensor& output : graph.outputs) exposed_.insert(buffer_of(output));
  }

  void add(const Node& node) {
    if (std::string reason = reason_to_move(node); reason.empty()) {
      keep(node);
    } else {
      move(node, std::move(reason));
    }
    for (const Tensor& output : node.outputs) filled_.insert(buffer_of(output));
  }

  Placement finish() && { return std::move(placement_); }

 private:
  /// A whole buffer and its copy on the fallback, so that views which overlap in the one overlap in the other.
  struct Mirror {
    Tensor original;
    Tensor copy;
    bool is_newer = false;
  };

  std::string reason_to_move(const Node& node) {
    if (fallback_ == nullptr || &node.device() == fallback_ || ops::is_transfer(node.op)) return {};
    const NodeSpec spec = node.spec();
    const std::optional<std::string> refusal = node.device().refusal(spec);
    if ((!refusal && std::ranges::none_of(node.inputs, is_lent)) || fallback_->refusal(spec)) return {};
    std::string reason =
        refusal ? fmt::format("{} cannot run it: {}", name_of(node.device()), *refusal) : "its state lies there";
    log_once(fmt::format("{} runs on {}, since {}", node.op.name(), name_of(*fallback_), reason));
    return reason;
  }

  /// Describing a device can be slow.
  const std::string& name_of(const Device& device) {
    const auto [entry, is_new] = names_.try_emplace(&device);
    if (is_new) entry->second = device.describe().name;
    return entry->second;
  }

  /// Whether the fallback can work on a tensor where it lies.
  bool is_shared(const Tensor& tensor) const {
    return is_lent(tensor) ||
           (tensor.device().uses_host_memory() && fallback_->uses_host_memory() && !tensor.is_packed());
  }

  void keep(const Node& node) {
    for (const Tensor& input : node.inputs) write_back(input);
    if (node.live_rows) write_back(node.live_rows);
    for (const Tensor& output : node.outputs) mirrors_.erase(buffer_of(output));
    placement_.nodes.push_back({node});
  }

  void move(const Node& node, std::string reason) {
    Node moved{node.op};
    for (const Tensor& input : node.inputs) moved.inputs.push_back(mirrored(input));
    for (const Tensor& output : node.outputs) moved.outputs.push_back(mirrored(output));
    if (node.live_rows) moved.live_rows = mirrored(node.live_rows);
    placement_.nodes.push_back({std::move(moved), std::move(reason)});

    for (const Tensor& output : node.outputs) {
      if (!is_shared(output)) mirrors_.at(buffer_of(output)).is_newer = true;
    }
    // An intermediate value goes back only if a node on its own device wants it.
    for (const Tensor& output : node.outputs) {
      if (!is_traced(output) || exposed_.contains(buffer_of(output))) write_back(output);
    }
  }

  /// The same elements on the fallback.
  Tensor mirrored(const Tensor& tensor) {
    if (is_shared(tensor)) return Tensor({fallback_, tensor.data().buffer, tensor.data().offset, tensor.data().layout});
    const auto [entry, is_new] = mirrors_.try_emplace(buffer_of(tensor));
    if (is_new) entry->second = make_mirror(whole_of(tensor));
    const Tensor& copy = entry->second.copy;
    if (tensor.is_packed()) return copy;
    return Tensor({fallback_, copy.data().buffer, tensor.data().offset, tensor.data().layout});
  }

  Mirror make_mirror(const Tensor& whole) {
    const Layout layout =
        whole.is_packed() ? packed_layout(whole.dtype(), whole.shape(), *fallback_) : whole.data().layout;
    const Tensor copy = stand_in(layout, *fallback_);
    if (is_constant(whole)) {
      placement_.constants.push_back({whole, copy});
    } else if (!is_traced(whole) || filled_.contains(buffer_of(whole))) {
      transfer(whole, copy);
    }
    return {whole, copy};
  }

  void write_back(const Tensor& tensor) {
    const auto found = mirrors_.find(buffer_of(tensor));
    if (found == mirrors_.end() || !std::exchange(found->second.is_newer, false)) return;
    transfer(found->second.copy, found->second.original);
  }

  /// Each device packs in its own way, so what is packed travels unpacked.
  void transfer(const Tensor& source, const Tensor& destination) {
    if (!source.is_packed()) return placement_.nodes.push_back({Node{ops::Transfer{}, {source}, {destination}}});
    const Layout dense = dense_layout(source.dtype(), source.shape());
    const Tensor sent = stand_in(dense, source.device());
    const Tensor received = stand_in(dense, destination.device());
    placement_.nodes.push_back({Node{ops::Copy{}, {source, sent}, {sent}}});
    transfer(sent, received);
    placement_.nodes.push_back({Node{ops::Copy{}, {received, destination}, {destination}}});
  }

  Device* fallback_;
  /// The buffers of the graph's inputs and outputs.
  std::unordered_set<const Buffer*> exposed_;
  /// The stand-ins that hold anything yet.
  std::unordered_set<const Buffer*> filled_;
  /// Those that are up to date.
  std::unordered_map<const Buffer*, Mirror> mirrors_;
  std::unordered_map<const Device*, std::string> names_;
  Placement placement_;
};

}  // namespace

bool is_constant(const Tensor& tensor) {
  const Buffer& buffer = *buffer_of(tensor);
  // The owner of wrapped memory may still write to it.
  return buffer.is_read_only() && (tensor.is_packed() || buffer.host() == nullptr) && !is_traced(tensor);
}

Tensor as_constant(Tensor tensor) {
  tensor.data().buffer->make_read_only();
  return tensor;
}

Tensor lend(const Tensor& tensor, Device& device) {
  const TensorData& data = tensor.data();
  return Tensor({&device, std::make_shared<LentBuffer>(data.buffer), data.offset, data.layout});
}

bool is_lent(const Tensor& tensor) { return dynamic_cast<const LentBuffer*>(buffer_of(tensor)) != nullptr; }

Placement place(const Graph& graph, Device* fallback) {
  Placer placer(graph, fallback);
  for (const Node& node : graph.nodes) placer.add(node);
  return std::move(placer).finish();
}

}  // namespace treadle
