#include "engine/split.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>

#include "base/fail.h"
#include "base/log.h"
#include "core/device.h"
#include "formats/format.h"
#include "models/family.h"
#include "models/weights.h"

namespace treadle {
namespace {

/// Host memory costs nothing until it is touched, but any other is taken at once for the longest step: a few
/// activations of each width, and with the head the logits. A source is encoded whole.
std::int64_t step_bytes(const ModelConfig& config, const Device& device, bool has_head, const SchedulerLimits& limits) {
  if (device.uses_host_memory()) return 0;
  const std::int64_t tokens = limits.start_token ? std::max(limits.chunk, limits.context) : limits.chunk;
  const std::int64_t logits = has_head ? limits.chunk * config.vocabulary : 0;
  return stored_bytes(DType::f32, tokens * (6 * config.width + 3 * config.feed_forward_width) + logits);
}

/// The layers before which the model can be cut, and then its end.
std::vector<std::int64_t> possible_stops(const ModelConfig& config, const Devices& devices) {
  std::vector<std::int64_t> stops;
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    if (devices.are_ranks && config.layer_states[layer].kind == StateKind::shared) {
      std::erase_if(stops, [&](std::int64_t stop) { return stop > config.layer_states[layer].owner; });
    }
    stops.push_back(layer + 1);
  }
  if (stops.size() < devices.all.size()) {
    fail<UnsupportedError>(
        "the layers of this {} model share keys and values, so it can go to {} ranks at most, not {}",
        config.family->name, stops.size(), devices.all.size());
  }
  return stops;
}

/// What deal_layers() takes.
struct Weighing {
  std::vector<double> loads;
  std::vector<double> capacities;
  std::vector<double> base_loads;
};

/// Where each device's layers stop, which is among `stops`.
std::vector<std::int64_t> choose_stops(const Weighing& weighing, std::span<const std::int64_t> stops) {
  std::vector<double> runs;
  for (auto first = weighing.loads.begin(); const std::int64_t stop : stops) {
    const auto last = weighing.loads.begin() + stop;
    runs.push_back(std::accumulate(std::exchange(first, last), last, 0.0));
  }
  std::vector<std::int64_t> chosen;
  std::int64_t dealt = 0;
  for (const std::int64_t count : deal_layers(runs, weighing.capacities, weighing.base_loads)) {
    dealt += count;
    chosen.push_back(stops[dealt - 1]);
  }
  return chosen;
}

/// So as to even out the share of its free memory that each device gives up.
Weighing weigh_memory(const Checkpoint& checkpoint, MemoryOptions options, std::int64_t chunk,
                      std::span<const MemoryBudget> budgets, bool head_is_first) {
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

  const std::int64_t before = loaded_bytes(checkpoint, options.weight_type, {0, 0, head_is_first});
  const std::int64_t after =
      loaded_bytes(checkpoint, options.weight_type, {config.layers, config.layers, head_is_first});
  std::vector<double> capacities;
  std::vector<double> base_loads;
  for (const MemoryBudget& budget : budgets) {
    const std::int64_t ends = (&budget == &budgets.front() ? before : 0) + (&budget == &budgets.back() ? after : 0);
    capacities.push_back(static_cast<double>(std::max<std::int64_t>(budget.free_bytes, 1)));
    base_loads.push_back(static_cast<double>(budget.working_bytes + ends));
  }
  return {loads, capacities, base_loads};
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
    const bool has_head = device == (devices.are_ranks ? devices.all.front() : devices.all.back());
    const std::int64_t working = kWorkingBytes + step_bytes(config, *device, has_head, limits);
    budgets.push_back({.device = info.name, .free_bytes = info.free_bytes, .working_bytes = working});
  }
  const Weighing weighing =
      devices.shares.empty()
          ? weigh_memory(checkpoint, options, chunk, budgets, devices.are_ranks)
          : Weighing{std::vector<double>(config.layers, 1), devices.shares, std::vector<double>(budgets.size())};
  const std::vector<std::int64_t> stops = choose_stops(weighing, possible_stops(config, devices));
  for (std::size_t index = 0; index < budgets.size(); ++index) {
    budgets[index].layers = {index == 0 ? 0 : stops[index - 1], stops[index], devices.are_ranks};
  }
  return budgets;
}

void log_split(std::span<const MemoryBudget> budgets) {
  if (budgets.size() == 1) return;
  for (const MemoryBudget& budget : budgets) {
    log(LogLevel::info, "{} takes layers {} to {}", budget.device, budget.layers.first, budget.layers.stop - 1);
  }
}

LayerDevices place_layers(std::span<const MemoryBudget> budgets, const Devices& devices) {
  LayerDevices placed{.host = devices.host};
  for (std::size_t index = 0; index < budgets.size(); ++index) {
    placed.layers.resize(budgets[index].layers.stop, devices.all[index]);
  }
  log_split(budgets);
  return placed;
}

}  // namespace treadle
