#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "engine/memory_plan.h"
#include "treadle/device.h"

namespace treadle {

/// Where a model is to run.
struct Devices {
  Devices(Device& only) : all{&only} {}  // NOLINT(*-explicit-constructor)
  explicit Devices(std::vector<Device*> devices, std::vector<double> proportions = {})
      : all(std::move(devices)), shares(std::move(proportions)) {}

  /// Each takes a run of the layers, in this order.
  std::vector<Device*> all;
  /// Of the layers, one for each device. With none, the layers go by free memory.
  std::vector<double> shares;
  /// Converts weights while they load, and runs the ops that another device lacks.
  Device* host = &cpu();
  /// They stand for processes that pass a step round a ring. So the head lies with the first, and no layer is parted
  /// from one whose keys and values it shares.
  bool are_ranks = false;

  /// Throws ValueError if there is no device, if one is repeated, or if the shares are not one positive number each.
  void check() const;
};

/// How many of the layers, whose loads these are, each device takes, and at least one: so that the highest load for a
/// device's capacity is least, then the second highest, and so on.
std::vector<std::int64_t> deal_layers(std::span<const double> loads, std::span<const double> capacities,
                                      std::span<const double> base_loads);

/// A budget for each device, from the headers alone. Throws ValueError if there are more devices than layers,
/// UnsupportedError if layers that cannot be parted leave a rank with none, and what plan_memory() does.
std::vector<MemoryBudget> split_layers(const Checkpoint& checkpoint, const Devices& devices,
                                       const MemoryOptions& options, std::int64_t chunk);

/// Says who takes which layers, if there are several.
void log_split(std::span<const MemoryBudget> budgets);

/// The device of each layer, by the budgets that split_layers() gave.
LayerDevices place_layers(std::span<const MemoryBudget> budgets, const Devices& devices);

}  // namespace treadle
