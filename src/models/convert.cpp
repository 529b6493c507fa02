#include "models/convert.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "base/mapped_file.h"
#include "formats/format.h"
#include "io/gguf_writer.h"
#include "io/safetensors.h"
#include "models/adapter_terms.h"
#include "models/convert_metadata.h"
#include "models/family.h"

namespace treadle {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kElementsAtOnce = std::int64_t{1} << 20;

/// Every type holds values up to the largest f16, as that is also the type of the blocks' scales.
constexpr float kAlwaysFits = 65504;

std::vector<fs::path> files_of(const Checkpoint& checkpoint) {
  const fs::path& path = checkpoint.path();
  std::vector<fs::path> files;
  if (checkpoint.gguf() != nullptr) {
    for (const std::string& part : gguf_part_names(path.filename().string()))
      files.push_back(path.parent_path() / part);
  } else {
    std::error_code unreadable;
    for (const fs::directory_entry& entry :
         fs::recursive_directory_iterator(path, fs::directory_options::skip_permission_denied, unreadable)) {
      // An earlier conversion into the model's folder is no part of the model.
      if (entry.path().extension() != ".gguf") files.push_back(entry.path());
    }
  }
  for (const StoredWeight& weight : checkpoint.weights()) {
    for (const TensorInfo* source : weight.sources) files.push_back(source->file->path());
  }
  if (const Adapter* adapter = checkpoint.adapter()) {
    files.insert(files.end(), {adapter->folder() / kAdapterConfigName, adapter->folder() / kAdapterTensorsName});
  }
  return files;
}

void refuse_to_overwrite_input(const Checkpoint& checkpoint, const fs::path& output) {
  std::error_code absent;
  if (!fs::exists(output, absent)) return;
  for (const fs::path& file : files_of(checkpoint)) {
    if (!fs::equivalent(file, output, absent)) continue;
    fail<ValueError>("the output {} is the same file as the input {}. Choose another name.", output.string(),
                     file.string());
  }
}

/// Calls `visit` with a weight's rows in GGUF's order, a few at a time, and gives the file's pages back as it goes.
template <class Visit>
void for_each_slice(const Checkpoint& checkpoint, const StoredWeight& weight, Device& device, Visit visit) {
  const Shape& shape = weight.spec.shape;
  const std::int64_t width = shape[shape.rank() - 1];
  const std::int64_t step = std::max<std::int64_t>(1, kElementsAtOnce / width);
  if (!checkpoint.is_stored_as_in_gguf(weight)) {
    const Tensor rows = reshape(checkpoint.gguf_tensor(weight), {-1, width});
    for (std::int64_t row = 0; row < rows.size(0); row += step) {
      visit(to(slice(rows, 0, row, std::min(row + step, rows.size(0))), device));
      release_pages(weight);
    }
    return;
  }
  // These are read as bytes, since a Tensor over unaligned data would be a copy of all of it.
  const std::int64_t row_bytes = stored_bytes(weight.dtype, width);
  for (const TensorInfo* source : weight.sources) {
    const std::int64_t rows = source->bytes / row_bytes;
    for (std::int64_t row = 0; row < rows; row += step) {
      const std::int64_t count = std::min(step, rows - row);
      const auto bytes = stored_data(*source).subspan(row * row_bytes, count * row_bytes);
      visit(from_bytes(bytes, {count, width}, weight.dtype, device));
      source->file->evict(source->offset, source->bytes);
    }
  }
}

/// The index of the value of greatest magnitude, or of the first that is not finite.
std::size_t find_extreme(const std::vector<float>& values) {
  std::size_t extreme = 0;
  float greatest = 0;
  for (std::size_t index = 0; index < values.size(); ++index) {
    const float magnitude = std::abs(values[index]);
    if (magnitude <= greatest) continue;
    if (!std::isfinite(magnitude)) return index;
    extreme = index;
    greatest = magnitude;
  }
  return extreme;
}

/// The bytes of some rows in their new type.
std::vector<std::byte> encode(const Tensor& rows, const Conversion::Item& item) {
  const TensorInfo& info = item.source->info();
  const std::vector<float> values = to_floats(rows);
  const float extreme = values[find_extreme(values)];
  if (!std::isfinite(extreme)) {
    fail<ValueError>("tensor {} of {} holds {}. The model is damaged, and nothing was written.", info.name,
                     info.file->path().string(), std::isnan(extreme) ? "a NaN" : "an infinity");
  }
  // Quantising to the same type again would add error.
  if (rows.dtype() == item.dtype) return to_bytes(rows);

  const Tensor encoded = cast(wrap(values.data(), rows.shape(), DType::f32, {}, rows.device()), item.dtype);
  if (std::abs(extreme) > kAlwaysFits) {
    const std::vector<float> decoded = to_floats(encoded);
    const float kept = decoded[find_extreme(decoded)];
    if (!std::isfinite(kept) || std::abs(kept) < std::abs(extreme) / 2) {
      fail<ValueError>("tensor {} holds {}, which is too large for {}. Use a type with more range, such as f32.",
                       info.name, extreme, name(item.dtype));
    }
  }
  return to_bytes(encoded);
}

}  // namespace

Conversion::Conversion(const Checkpoint& checkpoint, const Recipe& recipe, fs::path output, std::string_view name)
    : checkpoint_(checkpoint), output_(std::move(output)) {
  refuse_to_overwrite_input(checkpoint, output_);
  metadata_ = converted_metadata(checkpoint, recipe, name);
  if (!checkpoint.has_head() && checkpoint.config().family->structure == Structure::decoder) {
    log(LogLevel::warning, "{} has no head, which GGUF cannot say: use the result for embeddings only",
        checkpoint.path().string());
  }
  const std::vector<DType> dtypes = recipe.choose(checkpoint);
  for (const StoredWeight& weight : checkpoint.weights()) {
    const Shape& shape = weight.spec.shape;
    const DType wanted = dtypes[items_.size()];
    items_.push_back({&weight, wanted, fit_to_rows(wanted, shape[shape.rank() - 1])});
  }
}

void Conversion::write(Device& device, const ProgressCallback& progress) const {
  const std::vector<RopeTensor> divisors = rope_tensors(checkpoint_.config().rope);
  std::vector<GgufTensorSpec> specs;
  for (const RopeTensor& each : divisors) specs.push_back({each.name, DType::f32, {std::ssize(each.values)}});
  Progress report{.task = "converting"};
  for (const Item& item : items_) {
    specs.push_back({item.source->spec.name, item.dtype, item.source->spec.shape});
    report.total += stored_bytes(item.dtype, item.source->spec.shape.count());
  }

  GgufWriter writer(output_, metadata_, specs);
  for (const RopeTensor& each : divisors) writer.append(std::as_bytes(std::span(each.values)));
  for (const Item& item : items_) {
    const WeightChange change(checkpoint_, *item.source, true);
    std::int64_t first = 0;
    for_each_slice(checkpoint_, *item.source, device, [&](const Tensor& rows) {
      const std::vector<std::byte> bytes = encode(change.merged(rows, first), item);
      first += rows.size(0);
      writer.append(bytes);
      report.done += std::ssize(bytes);
      if (progress) progress(report);
    });
  }
  writer.commit();
}

}  // namespace treadle
