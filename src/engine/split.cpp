#include "engine/split.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "base/fail.h"
#include "base/log.h"
#include "core/device.h"
#include "formats/format.h"
#include "models/weights.h"

namespace treadle {
namespace {

/// Host memory costs nothing until it is touched, but any other is taken at once for the longest step: a few
/// activations of each width, and on the last device the logits. A source is encoded whole.
std::int64_t step_bytes(const ModelConfig& config, const Device& device, bool is_last, const SchedulerLimits& limits) {
  if (device.uses_host_memory()) return 0;
  const std::int64_t tokens = limits.start_token ? std::max(limits.chunk, limits.context) : limits.chunk;
  const std::int64_t logits = is_last ? limits.chunk * config.vocabulary : 0;
  return stored_bytes(DType::f32, tokens * (6 * config.width + 3 * config.feed_forward_width) + logits);
}

/// Evens out the share of its free memory that each device gives up.
std::vector<std::int64_t> deal_by_memory(const Checkpoint& checkpoint, MemoryOptions options, std::int64_t chunk,
                                         std::span<const MemoryBudget> budgets) {
  const ModelConfig& config = checkpoint.config();
  // A context that was not chosen takes what is left.
  options.context = options.context.value_or(1);
  const SchedulerLimits limits = plan_memory(checkpoint, options, chunk).limits;
  std::vector<double> loads;
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    loads.push_back(static_cast<double>(cache_bytes(config, options.kv_type, limits, {layer, layer + 1})));
  }
  for (const StoredWeight& weight : checkpoint.weights()) {
    if (weight.spec.layer < 0 || weight.spec.layer >= std::ssize(loads)) continue;
    loads.at(weight.spec.layer) += static_cast<double>(loaded_bytes(weight, options.weight_type));
  }

  const std::int64_t before = loaded_bytes(checkpoint, options.weight_type, {0, 0});
  const std::int64_t after = loaded_bytes(checkpoint, options.weight_type, {config.layers, config.layers});
  std::vector<double> capacities;
  std::vector<double> base_loads;
  for (const MemoryBudget& budget : budgets) {
    const std::int64_t ends = (&budget == &budgets.front() ? before : 0) + (&budget == &budgets.back() ? after : 0);
    capacities.push_back(static_cast<double>(std::max<std::int64_t>(budget.free_bytes, 1)));
    base_loads.push_back(static_cast<double>(budget.working_bytes + ends));
  }
  return deal_layers(loads, capacities, base_loads);
}

/// A way to put some first layers on some first devices.
struct Deal {
  /// Each device's load for its capacity, highest first, so that the better of two deals compares less.
  std::vector<double> strains;
  std::vector<std::int64_t> counts;

  Deal with_device(std::int64_t count, double strain) const {
    Deal longer = *this;
    longer.strains.insert(std::ranges::lower_bound(longer.strains, strain, std::greater()), strain);
    longer.counts.push_back(count);
    return longer;
  }
};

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

std::vector<std::int64_t> deal_layers(std::span<const double> loads, std::span<const double> capacities,
                                      std::span<const double> base_loads) {
  // The best deal over the devices so far, by the number of layers that they hold.
  std::map<std::int64_t, Deal> best{{0, {}}};
  for (std::size_t device = 0; device < capacities.size(); ++device) {
    std::map<std::int64_t, Deal> next;
    for (const auto& [first, deal] : best) {
      double load = base_loads[device];
      for (std::int64_t layer = first; layer < std::ssize(loads); ++layer) {
        load += loads[layer];
        const Deal longer = deal.with_device(layer + 1 - first, load / capacities[device]);
        Deal& known = next.try_emplace(layer + 1, longer).first->second;
        if (longer.strains <= known.strains) known = longer;
      }
    }
    best = std::move(next);
  }
  return best.at(std::ssize(loads)).counts;
}

std::vector<MemoryBudget> split_layers(const Checkpoint& checkpoint, const Devices& devices,
                                       const MemoryOptions& options, std::int64_t chunk) {
  devices.check();
  const ModelConfig& config = checkpoint.config();
  if (std::ssize(devices.all) > config.layers) {
    fail<ValueError>("{} devices are too many for a model of {} layers", devices.all.size(), config.layers);
  }

  const SchedulerLimits limits = plan_memory(checkpoint, options, chunk).limits;
  std::vector<MemoryBudget> budgets;
  for (const Device* device : devices.all) {
    const DeviceInfo info = device->describe();
    const std::int64_t working = kWorkingBytes + step_bytes(config, *device, device == devices.all.back(), limits);
    budgets.push_back({.device = info.name, .free_bytes = info.free_bytes, .working_bytes = working});
  }
  const std::vector<std::int64_t> counts =
      devices.shares.empty()
          ? deal_by_memory(checkpoint, options, chunk, budgets)
          : deal_layers(std::vector<double>(config.layers, 1), devices.shares, std::vector<double>(budgets.size()));
  std::int64_t first = 0;
  for (std::size_t index = 0; index < budgets.size(); ++index) {
    budgets[index].layers = {first, first + counts[index]};
    first += counts[index];
  }
  return budgets;
}

LayerDevices place_layers(std::span<const MemoryBudget> budgets, const Devices& devices) {
  LayerDevices placed{.host = devices.host};
  for (std::size_t index = 0; index < budgets.size(); ++index) {
    const auto [first, stop] = budgets[index].layers;
    placed.layers.resize(stop, devices.all[index]);
    if (budgets.size() > 1) log(LogLevel::info, "{} takes layers {} to {}", budgets[index].device, first, stop - 1);
  }
  return placed;
}

}  // namespace treadle
