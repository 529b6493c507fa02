#include "compile/plan.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/lru_cache.h"
#include "compile/dead_nodes.h"
#include "compile/fuse.h"
#include "compile/memory_plan.h"
#include "compile/placement.h"
#include "core/apply.h"
#include "core/counters.h"
#include "core/tensor_data.h"
#include "ops/transfer.h"

namespace treadle {
namespace {

constexpr std::size_t kCachedPlans = 64;

const Buffer* buffer_of(const Tensor& tensor) { return tensor.data().buffer.get(); }

/// The inputs, the outputs, then the count of live rows if there is one.
std::vector<Tensor> operands_of(const Node& node) {
  std::vector<Tensor> operands = node.inputs;
  operands.insert(operands.end(), node.outputs.begin(), node.outputs.end());
  if (node.live_rows) operands.push_back(node.live_rows);
  return operands;
}

std::string key_of(const Graph& graph, const Slots& slots, bool fused, const Device* fallback) {
  std::string key;
  append_key(key, fused);
  append_key(key, fallback != nullptr ? fallback->id() : 0);
  append_key(key, layouts_of(graph.inputs));
  append_key(key, layouts_of(graph.outputs));
  std::unordered_map<const Buffer*, std::size_t> intermediates;
  for (const Node& node : graph.nodes) {
    append_key(key, node.spec());
    for (const Tensor& operand : operands_of(node)) {
      const TensorData& data = operand.data();
      const std::optional<std::size_t> slot = slots.find(operand);
      append_key(key, data.device->id());
      append_key(key, is_constant(operand));
      append_key(key, is_lent(operand));
      append_key(key, slot.has_value());
      append_key(key, slot ? *slot : intermediates.try_emplace(data.buffer.get(), intermediates.size()).first->second);
      append_key(key, data.offset);
      append_key(key, data.buffer->bytes());
    }
  }
  return key;
}

class Planner {
 public:
  explicit Planner(const Slots& slots) : slots_(slots) { plan_.slots = slots.size(); }

  Plan plan(const Placement& placement) && {
    for (const auto& [original, stand_in] : placement.constants) {
      moved_slots_.emplace(buffer_of(stand_in), plan_.slots);
      plan_.moved_weights.push_back({plan_.slots++, place(original), original.data().layout, &original.device()});
    }
    for (const auto& [node, reason] : placement.nodes) add_step(node, reason);
    for (std::size_t index = 0; index < lifetimes_.size(); ++index) {
      memory_.push_back(plan_memory(lifetimes_[index]));
      plan_.workspaces[index].bytes = memory_.back().bytes;
    }

    std::set<std::size_t> written;
    for (std::size_t index = 0; index < placement.nodes.size(); ++index) {
      const Node& node = placement.nodes[index].node;
      Plan::Step& step = plan_.steps[index];
      for (const Tensor& input : node.inputs) step.operands.push_back(place(input));
      for (const Tensor& output : node.outputs) {
        step.operands.push_back(place(output));
        written.insert(step.operands.back().slot);
      }
      if (node.live_rows) step.live_rows = place(node.live_rows);
      step.scratch = place(scratches_[index], 0);
    }
    plan_.written_slots.assign(written.begin(), written.lower_bound(slots_.size()));
    return std::move(plan_);
  }

 private:
  /// Indices into lifetimes_.
  struct Tenant {
    std::size_t workspace;
    std::size_t lifetime;
  };

  void add_step(const Node& node, const std::string& reason) {
    const std::size_t index = plan_.steps.size();
    Plan::Step step{.spec = node.spec(), .device = &node.device(), .reason = reason};
    if (ops::is_transfer(node.op)) {
      step.source = &node.inputs[0].device();
    } else {
      step.kernel = kernel_for(node.device(), step.spec);
    }

    for (const Tensor& operand : operands_of(node)) {
      const Buffer* buffer = buffer_of(operand);
      const auto writer = writers_.find(buffer);
      if (writer != writers_.end() && std::ranges::count(step.producers, writer->second) == 0) {
        step.producers.push_back(writer->second);
      }
      if (slot_of(operand)) continue;
      const auto [entry, is_new] = values_.try_emplace(buffer);
      if (is_new) entry->second = admit(operand.device(), buffer->bytes());
      lifetimes_[entry->second.workspace][entry->second.lifetime].last_step = index;
    }
    for (const Tensor& output : node.outputs) writers_[buffer_of(output)] = index;
    scratches_.push_back(admit(node.device(), step.kernel != nullptr ? step.kernel->scratch_bytes() : 0));
    plan_.steps.push_back(std::move(step));
  }

  /// Starts a lifetime at the step that is being added.
  Tenant admit(Device& device, std::int64_t bytes) {
    const std::size_t workspace =
        std::ranges::find(plan_.workspaces, &device, &Plan::Workspace::device) - plan_.workspaces.begin();
    if (workspace == plan_.workspaces.size()) {
      plan_.workspaces.push_back({plan_.slots++, &device});
      lifetimes_.emplace_back();
    }
    lifetimes_[workspace].push_back({bytes, plan_.steps.size(), plan_.steps.size()});
    return {workspace, lifetimes_[workspace].size() - 1};
  }

  std::optional<std::size_t> slot_of(const Tensor& tensor) const {
    const auto moved = moved_slots_.find(buffer_of(tensor));
    return moved != moved_slots_.end() ? moved->second : slots_.find(tensor);
  }

  Place place(Tenant tenant, std::int64_t offset) const {
    return {plan_.workspaces[tenant.workspace].slot, memory_[tenant.workspace].offsets[tenant.lifetime] + offset};
  }

  Place place(const Tensor& tensor) const {
    const std::optional<std::size_t> slot = slot_of(tensor);
    return slot ? Place{*slot, tensor.data().offset} : place(values_.at(buffer_of(tensor)), tensor.data().offset);
  }

  const Slots& slots_;
  Plan plan_;
  std::unordered_map<const Buffer*, std::size_t> moved_slots_;
  /// The last step so far.
  std::unordered_map<const Buffer*, std::size_t> writers_;
  std::unordered_map<const Buffer*, Tenant> values_;
  std::vector<Tenant> scratches_;
  // One for each workspace.
  std::vector<std::vector<Lifetime>> lifetimes_;
  std::vector<MemoryPlan> memory_;
};

}  // namespace

Slots::Slots(const Graph& graph) {
  for (const Tensor& input : graph.inputs) add(input);
  for (const Tensor& output : graph.outputs) add(output);
  for (const Node& node : graph.nodes) {
    for (const Tensor& operand : operands_of(node)) {
      if (is_traced(operand) || !add(operand)) continue;
      const TensorData& data = operand.data();
      captured_.emplace_back(TensorData{data.device, data.buffer, 0, dense_layout(DType::i8, {data.buffer->bytes()})});
    }
  }
}

bool Slots::add(const Tensor& tensor) { return numbers_.try_emplace(buffer_of(tensor), size()).second; }

std::optional<std::size_t> Slots::find(const Tensor& tensor) const {
  const auto found = numbers_.find(buffer_of(tensor));
  return found == numbers_.end() ? std::nullopt : std::optional(found->second);
}

std::shared_ptr<const Plan> plan_for(const Graph& graph, const Slots& slots, bool fused, Device* fallback) {
  static auto* const cache = new LruCache<Plan>(kCachedPlans);
  return cache->get(key_of(graph, slots, fused, fallback), [&] {
    ++counters().plans_built;
    // First, so that a dead reader stands in the way of no fusion.
    Graph live = without_dead_nodes(graph);
    if (fused) live.nodes = fuse(live, fallback);
    return std::make_shared<const Plan>(Planner(slots).plan(place(live, fallback)));
  });
}

}  // namespace treadle
