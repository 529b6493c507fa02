#include "treadle/parameters.h"

#include <optional>
#include <utility>

#include "base/fail.h"
#include "core/graph.h"
#include "treadle/ops/create.h"
#include "treadle/ops/data.h"
#include "treadle/ops/elementwise.h"

namespace treadle {
namespace {

/// FNV-1a, begun from the seed.
std::uint64_t seed_for(std::uint64_t seed, std::string_view name) {
  std::uint64_t hash = (seed * 0x9e3779b97f4a7c15) ^ 0xcbf29ce484222325;
  for (const char letter : name) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  return hash;
}

Tensor drawn(const Shape& shape, const Start& start, std::uint64_t seed, Device& device) {
  Tensor x = full(shape, start.mean - start.bound, DType::f32, device);
  if (start.bound != 0) x = x + random_uniform(shape, seed, device) * (2 * start.bound);
  if (start.deviation != 0) x = x + random_normal(shape, ~seed, device) * start.deviation;
  return x;
}

Tensor loaded(const std::map<std::string, Tensor>& stored, const std::string& name, Device& device) {
  const auto found = stored.find(name);
  if (found == stored.end())
    fail<ValueError>("parameters: none of the {} stored tensors is named {}", stored.size(), name);
  Tensor x = to(found->second, device);
  return is_float(x.dtype()) ? copy(x, empty(x.shape(), DType::f32, device)) : x;
}

}  // namespace

struct Parameters::Store {
  Device* device;
  std::uint64_t seed;
  std::optional<std::map<std::string, Tensor>> stored;
  std::map<std::string, Tensor> taken;
};

Parameters::Parameters(std::uint64_t seed, Device& device) : store_(std::make_shared<Store>(Store{&device, seed})) {}

Parameters::Parameters(std::map<std::string, Tensor> stored, Device& device)
    : store_(std::make_shared<Store>(Store{&device, 0, std::move(stored)})) {}

Parameters Parameters::operator/(std::string_view name) const {
  Parameters part = *this;
  part.prefix_ += fmt::format("{}.", name);
  return part;
}

Tensor Parameters::get(std::string_view name, const Shape& shape, const Start& start) const {
  const std::string full_name = prefix_ + std::string(name);
  Tensor x;
  if (const auto found = store_->taken.find(full_name); found != store_->taken.end()) {
    x = found->second;
  } else if (Trace::current() != nullptr) {
    fail<ValueError>("parameters: {} is new, so it must be made outside the compiled function", full_name);
  } else {
    x = store_->stored ? loaded(*store_->stored, full_name, *store_->device)
                       : drawn(shape, start, seed_for(store_->seed, full_name), *store_->device);
  }
  if (x.shape() != shape)
    fail<ShapeError>("parameters: {} is {}, not {}", full_name, to_string(x.shape()), to_string(shape));
  return store_->taken[full_name] = x;
}

std::map<std::string, Tensor> Parameters::named() const {
  std::map<std::string, Tensor> tensors = store_->taken;
  std::erase_if(tensors, [&](const auto& entry) { return !entry.first.starts_with(prefix_); });
  return tensors;
}

std::vector<Tensor> Parameters::trainable() const {
  std::vector<Tensor> floats;
  for (const auto& [name, tensor] : named()) {
    if (is_float(tensor.dtype())) floats.push_back(tensor);
  }
  return floats;
}

}  // namespace treadle
