#include "engine/cache_placement.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "compile/placement.h"
#include "core/device.h"
#include "core/graph.h"
#include "core/tensor_data.h"

namespace treadle {
namespace {

std::vector<Tensor*> tensors_of(LayerCache& cache) {
  std::vector<Tensor*> tensors = {&cache.own.keys, &cache.own.values, &cache.source.keys, &cache.source.values};
  for (Tensor& slots : cache.recurrent) tensors.push_back(&slots);
  std::erase_if(tensors, [](const Tensor* tensor) { return !*tensor; });
  return tensors;
}

/// Under a trace, the cache is made of stand-ins and takes no memory.
std::set<std::size_t> layers_with_refused_state(const LayerDevices& devices, const CacheMaker& make,
                                                const StepTracer& trace_steps) {
  Graph graph;
  const Trace tracing(graph);
  std::vector<LayerCache> cache;
  std::unordered_map<const Buffer*, std::size_t> owners;
  for (std::size_t layer = 0; layer < devices.layers.size(); ++layer) {
    for (const Tensor* tensor : tensors_of(cache.emplace_back(make(layer, *devices.layers[layer])))) {
      owners[tensor->data().buffer.get()] = layer;
    }
  }
  trace_steps(cache);

  std::set<std::size_t> layers;
  for (const Node& node : graph.nodes) {
    for (const Tensor& input : node.inputs) {
      const auto owner = owners.find(input.data().buffer.get());
      if (owner != owners.end() && node.device().refusal(node.spec())) layers.insert(owner->second);
    }
  }
  return layers;
}

}  // namespace

PlacedCache place_cache(const LayerDevices& devices, const CacheMaker& make, const StepTracer& trace_steps) {
  const bool all_on_host = std::ranges::count(devices.layers, devices.host) == std::ssize(devices.layers);
  std::set<std::size_t> on_host;
  if (trace_steps && !all_on_host) on_host = layers_with_refused_state(devices, make, trace_steps);

  PlacedCache cache;
  for (std::size_t layer = 0; layer < devices.layers.size(); ++layer) {
    Device& device = *devices.layers[layer];
    cache.stored.push_back(make(layer, on_host.contains(layer) ? *devices.host : device));
    LayerCache& traced = cache.traced.emplace_back(cache.stored.back());
    if (!on_host.contains(layer)) continue;
    for (Tensor* tensor : tensors_of(traced)) *tensor = lend(*tensor, device);
  }
  return cache;
}

}  // namespace treadle
