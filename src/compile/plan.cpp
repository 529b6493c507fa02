#include "compile/plan.h"

#include <set>
#include <utility>

#include "base/lru_cache.h"
#include "compile/dead_nodes.h"
#include "compile/fuse.h"
#include "compile/memory_plan.h"
#include "core/apply.h"
#include "core/counters.h"
#include "core/tensor_data.h"

namespace treadle {
namespace {

constexpr std::size_t kCachedPlans = 64;

/// The inputs, the outputs, then the count of live rows if there is one.
std::vector<Tensor> operands_of(const Node& node) {
  std::vector<Tensor> operands = node.inputs;
  operands.insert(operands.end(), node.outputs.begin(), node.outputs.end());
  if (node.live_rows) operands.push_back(node.live_rows);
  return operands;
}

std::string key_of(const Graph& graph, const Slots& slots, bool fused) {
  std::string key;
  append_key(key, fused);
  append_key(key, layouts_of(graph.inputs));
  append_key(key, layouts_of(graph.outputs));
  std::unordered_map<const Buffer*, std::size_t> intermediates;
  for (const Node& node : graph.nodes) {
    append_key(key, node.device().id());
    append_key(key, node.spec());
    for (const Tensor& operand : operands_of(node)) {
      const TensorData& data = operand.data();
      const std::optional<std::size_t> slot = slots.find(operand);
      append_key(key, Place{slot.value_or(Slots::kArena), data.offset});
      if (slot) continue;
      append_key(key, intermediates.try_emplace(data.buffer.get(), intermediates.size()).first->second);
      append_key(key, data.buffer->bytes());
    }
  }
  return key;
}

class Planner {
 public:
  explicit Planner(const Slots& slots) : slots_(slots) {}

  Plan plan(std::span<const Node> nodes) && {
    for (const Node& node : nodes) {
      NodeSpec spec = node.spec();
      std::shared_ptr<const Kernel> kernel = kernel_for(node.device(), spec);
      note_lifetimes(node, kernel->scratch_bytes());
      plan_.steps.push_back({std::move(spec), std::move(kernel)});
    }

    memory_ = plan_memory(lifetimes_);
    plan_.arena_bytes = memory_.bytes;
    std::set<std::size_t> written;
    for (std::size_t index = 0; index < nodes.size(); ++index) {
      const Node& node = nodes[index];
      Plan::Step& step = plan_.steps[index];
      for (const Tensor& input : node.inputs) step.operands.push_back(place(input));
      for (const Tensor& output : node.outputs) {
        step.operands.push_back(place(output));
        written.insert(step.operands.back().slot);
      }
      if (node.live_rows) step.live_rows = place(node.live_rows);
      step.scratch.offset = memory_.offsets[scratch_lifetimes_[index]];
    }
    written.erase(Slots::kArena);
    plan_.written_slots.assign(written.begin(), written.end());
    return std::move(plan_);
  }

 private:
  void note_lifetimes(const Node& node, std::int64_t scratch_bytes) {
    const std::size_t step = plan_.steps.size();
    for (const Tensor& operand : operands_of(node)) {
      if (slots_.find(operand)) continue;
      const Buffer& buffer = *operand.data().buffer;
      const auto [entry, is_new] = value_lifetimes_.try_emplace(&buffer, lifetimes_.size());
      if (is_new) lifetimes_.push_back({buffer.bytes(), step, step});
      lifetimes_[entry->second].last_step = step;
    }
    scratch_lifetimes_.push_back(lifetimes_.size());
    lifetimes_.push_back({scratch_bytes, step, step});
  }

  Place place(const Tensor& tensor) const {
    const TensorData& data = tensor.data();
    if (const std::optional<std::size_t> slot = slots_.find(tensor)) return {*slot, data.offset};
    return {Slots::kArena, memory_.offsets[value_lifetimes_.at(data.buffer.get())] + data.offset};
  }

  const Slots& slots_;
  Plan plan_;
  std::vector<Lifetime> lifetimes_;
  // Indices into lifetimes_.
  std::unordered_map<const Buffer*, std::size_t> value_lifetimes_;
  std::vector<std::size_t> scratch_lifetimes_;
  MemoryPlan memory_;
};

}  // namespace

Slots::Slots(const Graph& graph) {
  for (const Tensor& input : graph.inputs) add(input);
  for (const Tensor& output : graph.outputs) add(output);
  for (const Node& node : graph.nodes) {
    for (const Tensor& operand : operands_of(node)) {
      if (!is_traced(operand) && add(operand)) captured_.push_back(operand.data().buffer);
    }
  }
}

bool Slots::add(const Tensor& tensor) { return numbers_.try_emplace(tensor.data().buffer.get(), size()).second; }

std::optional<std::size_t> Slots::find(const Tensor& tensor) const {
  const auto found = numbers_.find(tensor.data().buffer.get());
  return found == numbers_.end() ? std::nullopt : std::optional(found->second);
}

std::shared_ptr<const Plan> plan_for(const Graph& graph, const Slots& slots, bool fused) {
  static auto* const cache = new LruCache<Plan>(kCachedPlans);
  return cache->get(key_of(graph, slots, fused), [&] {
    ++counters().plans_built;
    // First, so that a dead reader stands in the way of no fusion.
    const Graph live = without_dead_nodes(graph);
    return std::make_shared<const Plan>(Planner(slots).plan(fused ? fuse(live) : live.nodes));
  });
}

}  // namespace treadle
