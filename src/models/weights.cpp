#include "models/weights.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/log.h"
#include "compile/eager_fallback.h"
#include "compile/placement.h"
#include "core/device.h"
#include "core/tensor_data.h"
#include "core/weight_listener.h"
#include "formats/format.h"
#include "models/absent_device.h"
#include "models/adapter_terms.h"
#include "models/family.h"

namespace treadle {
namespace {

constexpr double kSmallestBalance = 1.0 / 16;

std::int64_t row_length(const Shape& shape) { return shape[shape.rank() - 1]; }

/// `source` in a new tensor of any type, converted by `host` if `device` cannot read it. It goes a few rows at a time,
/// so that neither the file's pages nor the converted rows pile up.
Tensor convert(const Tensor& source, DType dtype, Device& device, Device& host) {
  constexpr std::int64_t elements_at_once = std::int64_t{1} << 22;
  const Tensor result = empty(source.shape(), dtype, device);
  const std::int64_t rows = source.size(0);
  const std::int64_t step = std::max<std::int64_t>(1, elements_at_once / (source.count() / rows));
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
    if (dtype == requested || role == WeightRole::vector || role == WeightRole::exact_matrix) continue;
    ++counts[is_quantized(weight.dtype) ? fmt::format("stay {}, since they are quantised already", name(dtype))
                                        : fmt::format("are loaded as {}, since rows of {} are not whole blocks of {}",
                                                      name(dtype), row_length(weight.spec.shape), name(requested))];
  }
  for (const auto& [outcome, count] : counts) log(LogLevel::warning, "{} of the matrices {}", count, outcome);
}

}  // namespace

DType loaded_dtype(const StoredWeight& weight, std::optional<DType> requested) {
  if (weight.spec.role == WeightRole::vector) return DType::f32;
  if (!requested) return weight.dtype;
  if (is_float(*requested)) return *requested;
  if (is_quantized(weight.dtype) || weight.spec.role == WeightRole::exact_matrix) return weight.dtype;
  for (const DType dtype : {*requested, DType::q8_0}) {
    if (row_length(weight.spec.shape) % block_size(dtype) == 0) return dtype;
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
  const bool has_head = range.head_is_first ? has_start : has_end;
  const bool is_tied = checkpoint.is_tied();
  const auto is_within = [&](const WeightSpec& spec) {
    if (spec.layer >= 0) return spec.layer >= range.first && spec.layer < range.stop;
    if (is_tied && spec.role == WeightRole::token_embedding) return has_start || has_head;
    if (spec.role == WeightRole::head) return has_head;
    return spec.layer == kBeforeLayers ? has_start : has_end;
  };
  std::int64_t bytes = 0;
  for (const StoredWeight& weight : checkpoint.weights()) {
    if (is_within(weight.spec)) bytes += loaded_bytes(weight, requested);
  }
  if (const Adapter* adapter = checkpoint.adapter()) {
    for (const AdaptedModule& each : adapter->modules()) {
      if (is_within(each.module.spec)) bytes += stored_bytes(DType::f32, each.a.count() + each.b.count());
    }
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
                                  std::optional<DType> requested, std::optional<std::int64_t> context) {
  if (requested) {
    check_weight_type(*requested);
    log_fallbacks(checkpoint, *requested);
  }
  ModelConfig config = checkpoint.config();
  config.rope.choose_divisors(context.value_or(config.context));
  if (config.window_rope) config.window_rope->choose_divisors(context.value_or(config.context));
  const EagerFallback fallback(*devices.host);
  return config.family->make(config, Weights(checkpoint, devices, requested));
}

EmbeddingTable Weights::embedding(const std::string& module) const {
  const Tensor table = tensor(module + ".weight");
  return {table, change_of(module).of_lookup(table.device())};
}

RmsNorm Weights::rms_norm(const std::string& module) const {
  return {tensor(module + ".weight"), static_cast<float>(checkpoint_.config().norm_epsilon)};
}

LayerNorm Weights::layer_norm(const std::string& module) const {
  return {tensor(module + ".weight"), tensor(module + ".bias"), static_cast<float>(checkpoint_.config().norm_epsilon)};
}

Projection Weights::linear(const std::string& module) const {
  const WeightSpec& spec = stored(module + ".weight").spec;
  Tensor matrix = tensor(spec.name);
  if (spec.role == WeightRole::vector) matrix = pack(reshape(matrix, {1, -1}));
  return {matrix, bias_of(module),
          change_of(module).of_product(0, spec.shape.count() / row_length(spec.shape), device_of(spec))};
}

Tensor Weights::input_balance(const std::string& module) const {
  const StoredWeight& weight = stored(module + ".weight");
  if (is_quantized(weight.dtype) || !is_quantized(loaded_dtype(weight, requested_))) return {};
  const Tensor sizes = sqrt(mean(square(cast(to(checkpoint_.tensor(weight), *devices_.host), DType::f32)), 0));
  const float usual = to_floats(mean(sizes)).front();
  // Other modules may read the same input, and need a channel that this one does not.
  return usual > 0 ? to(maximum(sizes / usual, kSmallestBalance), device_of(weight.spec)) : Tensor();
}

Projection Weights::linear(const std::string& module, const Tensor& balance) const {
  if (!balance) return linear(module);
  const StoredWeight& weight = stored(module + ".weight");
  Device& host = *devices_.host;
  const Tensor source = checkpoint_.tensor(weight);
  const Tensor divided = cast(to(source, host), DType::f32) / to(balance, host);
  release_pages(source);
  const Tensor packed = pack(to(cast(divided, loaded_dtype(weight, requested_)), device_of(weight.spec)));
  return {announced(weight.spec.name, packed), bias_of(module),
          change_of(module).of_product(0, source.size(0), device_of(weight.spec), balance)};
}

Projection Weights::linear_rows(const std::string& module, std::int64_t first, std::int64_t count) const {
  const auto rows_of = [&](const std::string& name) { return tensor_part(name, 0, first, count); };
  return {rows_of(module + ".weight"), has_tensor(module + ".bias") ? rows_of(module + ".bias") : Tensor(),
          change_of(module).of_product(first, count, device_of(stored(module + ".weight").spec))};
}

Projection Weights::head(const EmbeddingTable& embedding) const {
  if (!checkpoint_.has_head()) return {};
  if (has("output")) return linear("output");
  Device& device = devices_.head();
  if (&embedding.table.device() == &device) return {embedding.table};
  const StoredWeight& table = stored("token_embd.weight");
  return {load(table, checkpoint_.tensor(table), device)};
}

const StoredWeight& Weights::stored(const std::string& name) const {
  const StoredWeight* weight = checkpoint_.find(name);
  if (weight == nullptr) fail<ValueError>("the {} family lists no weight {}", checkpoint_.config().family->name, name);
  return *weight;
}

Device& Weights::device_of(const WeightSpec& spec) const {
  if (spec.role == WeightRole::head) return devices_.head();
  const std::vector<Device*>& layers = devices_.layers;
  return *(spec.layer >= 0 ? layers.at(spec.layer) : spec.layer == kBeforeLayers ? layers.front() : layers.back());
}

Tensor Weights::source_of(const StoredWeight& weight) const {
  Device& device = device_of(weight.spec);
  return is_absent(device) ? empty(weight.spec.shape, loaded_dtype(weight, requested_), device)
                           : checkpoint_.tensor(weight);
}

WeightChange Weights::change_of(const std::string& module) const { return {checkpoint_, stored(module + ".weight")}; }

Tensor Weights::bias_of(const std::string& module) const {
  return has_tensor(module + ".bias") ? tensor(module + ".bias") : Tensor();
}

Tensor Weights::tensor(const std::string& name) const {
  const StoredWeight& weight = stored(name);
  return load(weight, source_of(weight), device_of(weight.spec));
}

Tensor Weights::tensor_part(const std::string& name, int axis, std::int64_t first, std::int64_t count) const {
  const StoredWeight& weight = stored(name);
  return load(weight, slice(source_of(weight), axis, first, first + count), device_of(weight.spec));
}

Tensor Weights::load(const StoredWeight& weight, const Tensor& source, Device& device) const {
  const DType dtype = loaded_dtype(weight, requested_);
  const bool is_vector = weight.spec.role == WeightRole::vector;
  if (is_absent(device)) return is_vector ? source : pack(source);
  const bool packs_from_file = !is_vector && dtype == source.dtype() && device.uses_host_memory();
  const Tensor plain = packs_from_file ? to(source, device) : convert(source, dtype, device, *devices_.host);
  return announced(weight.spec.name, is_vector ? as_constant(plain) : pack(plain));
}

}  // namespace treadle
