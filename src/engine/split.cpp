#include "engine/split.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "core/device.h"
#include "formats/format.h"
#include "models/weights.h"

namespace treadle {
namespace {

/// Host memory costs nothing until it is touched, but any other is taken at once for the longest step: a few
/// activations of each width, and on the last device the logits.
std::int64_t step_bytes(const ModelConfig& config, const Device& device, bool is_last, std::int64_t chunk) {
  if (device.uses_host_memory()) return 0;
  const std::int64_t floats = 6 * config.width + 3 * config.feed_forward_width + (is_last ? config.vocabulary : 0);
  return stored_bytes(DType::f32, chunk * floats);
}

/// Evens out the share of its free memory that each device gives up.
std::vector<std::int64_t> deal_by_memory(const Checkpoint& checkpoint, const MemoryOptions& options,
                                         std::span<const MemoryBudget> budgets) {
  const std::int64_t layers = checkpoint.config().layers;
  const auto bytes_of = [&](LayerRange range) { return loaded_bytes(checkpoint, options.weight_type, range); };
  std::int64_t layer_bytes = 0;
  for (const StoredWeight& weight : checkpoint.weights()) {
    if (weight.spec.layer == 0) layer_bytes += loaded_bytes(weight, options.weight_type);
  }
  const std::int64_t before = bytes_of({0, 0});
  const std::int64_t after = bytes_of({layers, layers});
  // A context that was not chosen takes what is left.
  if (options.context) layer_bytes += plan_memory(checkpoint, options).cache_bytes / layers;

  std::vector<double> capacities;
  std::vector<double> base_loads;
  for (const MemoryBudget& budget : budgets) {
    const std::int64_t ends = (&budget == &budgets.front() ? before : 0) + (&budget == &budgets.back() ? after : 0);
    capacities.push_back(static_cast<double>(std::max<std::int64_t>(budget.free_bytes, 1)));
    base_loads.push_back(static_cast<double>(budget.working_bytes + ends) / static_cast<double>(layer_bytes));
  }
  return deal_layers(layers, capacities, base_loads);
}

}  // namespace

void Devices::check() const {
  if (all.empty()) fail<ValueError>("a model needs at least one device");
  for (Device* device : all) {
    if (std::ranges::count(all, device) > 1) {
      fail<ValueError>("the device {} is named more than once", device->describe().name);
    }
  }
  if (!shares.empty() && shares.size() != all.size()) {
    fail<ValueError>("a split needs one share for each device, but has {} for {}", shares.size(), all.size());
  }
  for (const double share : shares) {
    if (!std::isfinite(share) || share <= 0) fail<ValueError>("a share of the layers is {}, and not positive", share);
  }
}

std::vector<std::int64_t> deal_layers(std::int64_t layers, std::span<const double> capacities,
                                      std::span<const double> base_loads) {
  std::vector<std::int64_t> counts(capacities.size(), 1);
  const auto next_load = [&](std::size_t device) {
    return (base_loads[device] + static_cast<double>(counts[device] + 1)) / capacities[device];
  };
  for (std::int64_t dealt = std::ssize(counts); dealt < layers; ++dealt) {
    std::size_t best = 0;
    for (std::size_t device = 1; device < counts.size(); ++device) {
      if (next_load(device) < next_load(best)) best = device;
    }
    ++counts[best];
  }
  return counts;
}

std::vector<MemoryBudget> split_layers(const Checkpoint& checkpoint, const Devices& devices,
                                       const MemoryOptions& options, std::int64_t chunk) {
  devices.check();
  const ModelConfig& config = checkpoint.config();
  if (std::ssize(devices.all) > config.layers) {
    fail<ValueError>("{} devices are too many for a model of {} layers", devices.all.size(), config.layers);
  }

  std::vector<MemoryBudget> budgets;
  for (const Device* device : devices.all) {
    const DeviceInfo info = device->describe();
    const std::int64_t working = kWorkingBytes + step_bytes(config, *device, device == devices.all.back(), chunk);
    budgets.push_back({.device = info.name, .free_bytes = info.free_bytes, .working_bytes = working});
  }
  const std::vector<std::int64_t> counts =
      devices.shares.empty() ? deal_by_memory(checkpoint, options, budgets)
                             : deal_layers(config.layers, devices.shares, std::vector<double>(budgets.size()));
  std::int64_t first = 0;
  for (std::size_t index = 0; index < budgets.size(); ++index) {
    budgets[index].layers = {first, first + counts[index]};
    first += counts[index];
  }
  return budgets;
}

}  // namespace treadle
