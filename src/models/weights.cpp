#include "models/weights.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/log.h"
#include "core/device.h"
#include "core/tensor_data.h"
#include "formats/format.h"
#include "models/family.h"

namespace treadle {
namespace {

bool is_embedding(const WeightSpec& spec) {
  return spec.role == WeightRole::token_embedding || spec.role == WeightRole::position_embedding;
}

/// `source` in a new tensor of any type, converted by `host` if `device` cannot read it. It goes a few rows at a time,
/// so that neither the file's pages nor the converted rows pile up.
Tensor convert(const Tensor& source, DType dtype, Device& device, Device& host) {
  constexpr std::int64_t elements_at_once = std::int64_t{1} << 22;
  const Tensor result = empty(source.shape(), dtype, device);
  const std::int64_t rows = source.size(0);
  const std::int64_t step = source.rank() == 1 ? rows : std::max<std::int64_t>(1, elements_at_once / source.size(1));
  for (std::int64_t row = 0; row < rows; row += step) {
    const std::int64_t stop = std::min(row + step, rows);
    const Tensor part = slice(source, 0, row, stop);
    const Tensor place = slice(result, 0, row, stop);
    if (device.uses_host_memory()) {
      copy(to(part, device), place);
    } else {
      write_bytes(place, to_bytes(cast(to(part, host), dtype)));
    }
    release_pages(part);
  }
  return result;
}

void log_fallbacks(const Checkpoint& checkpoint, DType requested) {
  std::map<std::string, int> counts;
  for (const StoredWeight& weight : checkpoint.weights()) {
    const DType dtype = loaded_dtype(weight, requested);
    const WeightRole role = weight.spec.role;
    if (dtype == requested || role == WeightRole::vector || role == WeightRole::position_embedding) continue;
    ++counts[is_quantized(weight.dtype) ? fmt::format("stay {}, since they are quantised already", name(dtype))
                                        : fmt::format("are loaded as {}, since rows of {} are not whole blocks of {}",
                                                      name(dtype), weight.spec.shape[1], name(requested))];
  }
  for (const auto& [outcome, count] : counts) log(LogLevel::warning, "{} of the matrices {}", count, outcome);
}

}  // namespace

DType loaded_dtype(const StoredWeight& weight, std::optional<DType> requested) {
  if (weight.spec.role == WeightRole::vector) return DType::f32;
  if (!requested) return weight.dtype;
  if (is_float(*requested)) return *requested;
  if (is_quantized(weight.dtype) || weight.spec.role == WeightRole::position_embedding) return weight.dtype;
  for (const DType dtype : {*requested, DType::q8_0}) {
    if (weight.spec.shape[1] % block_size(dtype) == 0) return dtype;
  }
  return weight.dtype;
}

std::int64_t loaded_bytes(const StoredWeight& weight, std::optional<DType> requested) {
  return stored_bytes(loaded_dtype(weight, requested), weight.spec.shape.count());
}

std::int64_t loaded_bytes(const Checkpoint& checkpoint, std::optional<DType> requested) {
  return loaded_bytes(checkpoint, requested, {0, checkpoint.config().layers});
}

std::int64_t loaded_bytes(const Checkpoint& checkpoint, std::optional<DType> requested, LayerRange range) {
  const bool has_start = range.first == 0;
  const bool has_end = range.stop == checkpoint.config().layers;
  const bool is_tied = checkpoint.find("output.weight") == nullptr;
  const auto is_within = [&](const WeightSpec& spec) {
    if (spec.layer >= 0) return spec.layer >= range.first && spec.layer < range.stop;
    if (is_tied && spec.role == WeightRole::token_embedding) return has_start || has_end;
    return is_embedding(spec) ? has_start : has_end;
  };
  std::int64_t bytes = 0;
  for (const StoredWeight& weight : checkpoint.weights()) {
    if (is_within(weight.spec)) bytes += loaded_bytes(weight, requested);
  }
  return bytes;
}

void check_weight_type(DType requested) {
  const auto is_usable = [](DType dtype) { return !is_integer(dtype) && format_of(dtype).encode != nullptr; };
  if (is_usable(requested)) return;
  std::string usable;
  for (const DType dtype : all_dtypes()) {
    if (is_usable(dtype)) usable += fmt::format("{}{}", usable.empty() ? "" : ", ", name(dtype));
  }
  fail<UnsupportedError>("weights cannot be converted to {}, only to {}", name(requested), usable);
}

std::unique_ptr<Model> load_model(const Checkpoint& checkpoint, const LayerDevices& devices,
                                  std::optional<DType> requested) {
  if (requested) {
    check_weight_type(*requested);
    log_fallbacks(checkpoint, *requested);
  }
  return checkpoint.config().family->make(checkpoint.config(), Weights(checkpoint, devices, requested));
}

Embedding Weights::embedding(const std::string& module) const { return {load(module + ".weight")}; }

RmsNorm Weights::rms_norm(const std::string& module) const {
  return {load(module + ".weight"), static_cast<float>(checkpoint_.config().norm_epsilon)};
}

LayerNorm Weights::layer_norm(const std::string& module) const {
  return {load(module + ".weight"), load(module + ".bias"), static_cast<float>(checkpoint_.config().norm_epsilon)};
}

Linear Weights::linear_part(const std::string& module, std::int64_t part, std::int64_t parts) const {
  const bool has_bias = checkpoint_.find(module + ".bias") != nullptr;
  return {load(module + ".weight", part, parts), has_bias ? load(module + ".bias", part, parts) : Tensor()};
}

Linear Weights::head(const Embedding& embedding) const {
  if (has("output")) return linear("output");
  Device& device = *devices_.layers.back();
  if (&embedding.table.device() == &device) return {embedding.table};
  const StoredWeight& table = stored("token_embd.weight");
  return {load(table, checkpoint_.tensor(table), device)};
}

const StoredWeight& Weights::stored(const std::string& name) const {
  const StoredWeight* weight = checkpoint_.find(name);
  if (weight == nullptr) fail<ValueError>("the {} family lists no weight {}", checkpoint_.config().family->name, name);
  return *weight;
}

Tensor Weights::load(const std::string& name, std::int64_t part, std::int64_t parts) const {
  const StoredWeight& weight = stored(name);
  const WeightSpec& spec = weight.spec;
  const std::int64_t rows = spec.shape[0] / parts;
  const std::vector<Device*>& layers = devices_.layers;
  Device* device = spec.layer >= 0 ? layers.at(spec.layer) : is_embedding(spec) ? layers.front() : layers.back();
  return load(weight, slice(checkpoint_.tensor(weight), 0, part * rows, (part + 1) * rows), *device);
}

Tensor Weights::load(const StoredWeight& weight, const Tensor& source, Device& device) const {
  const DType dtype = loaded_dtype(weight, requested_);
  if (weight.spec.role == WeightRole::vector) return convert(source, dtype, device, *devices_.host);
  const bool packs_from_file = dtype == source.dtype() && device.uses_host_memory();
  return pack(packs_from_file ? to(source, device) : convert(source, dtype, device, *devices_.host));
}

}  // namespace treadle
