#include "models/weights.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/log.h"
#include "formats/format.h"
#include "models/family.h"

namespace treadle {
namespace {

/// `source` in a new tensor of another type. It goes a few rows at a time, so that the file's pages do not pile up.
Tensor convert(const Tensor& source, DType dtype, Device& device) {
  constexpr std::int64_t elements_at_once = std::int64_t{1} << 22;
  const Tensor result = empty(source.shape(), dtype, device);
  const std::int64_t rows = source.size(0);
  const std::int64_t step = source.rank() == 1 ? rows : std::max<std::int64_t>(1, elements_at_once / source.size(1));
  for (std::int64_t row = 0; row < rows; row += step) {
    const std::int64_t stop = std::min(row + step, rows);
    const Tensor part = slice(source, 0, row, stop);
    copy(to(part, device), slice(result, 0, row, stop));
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

std::int64_t loaded_bytes(const Checkpoint& checkpoint, std::optional<DType> requested) {
  std::int64_t bytes = 0;
  for (const StoredWeight& weight : checkpoint.weights()) {
    bytes += stored_bytes(loaded_dtype(weight, requested), weight.spec.shape.count());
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

std::unique_ptr<Model> load_model(const Checkpoint& checkpoint, Device& device, std::optional<DType> requested) {
  if (requested) {
    check_weight_type(*requested);
    log_fallbacks(checkpoint, *requested);
  }
  return checkpoint.config().family->make(checkpoint.config(), Weights(checkpoint, device, requested));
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

Tensor Weights::load(const std::string& name, std::int64_t part, std::int64_t parts) const {
  const StoredWeight* weight = checkpoint_.find(name);
  if (weight == nullptr) fail<ValueError>("the {} family lists no weight {}", checkpoint_.config().family->name, name);
  const std::int64_t rows = weight->spec.shape[0] / parts;
  const Tensor source = slice(checkpoint_.tensor(*weight), 0, part * rows, (part + 1) * rows);
  const DType dtype = loaded_dtype(*weight, requested_);
  if (weight->spec.role == WeightRole::vector) return convert(source, dtype, device_);
  return pack(dtype == source.dtype() ? to(source, device_) : convert(source, dtype, device_));
}

}  // namespace treadle
