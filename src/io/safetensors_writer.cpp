#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

#include "base/fail.h"
#include "base/files.h"
#include "base/output_file.h"
#include "base/sizes.h"
#include "core/graph.h"
#include "core/recorder.h"
#include "core/tensor_data.h"
#include "formats/format.h"
#include "io/json.h"
#include "io/safetensors_format.h"
#include "treadle/files.h"
#include "treadle/ops/data.h"
#include "treadle/ops/index.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace {

using namespace safetensors;

constexpr std::int64_t kPieceBytes = 4 << 20;

struct Entry {
  std::string_view name;
  Tensor tensor;
};

std::int64_t bytes_of(const Tensor& x) { return stored_bytes(x.dtype(), x.count()); }

std::string in_quotes(std::string_view text) {
  const std::optional<std::string> json = json_string(text);
  if (!json) fail<ValueError>("save_safetensors: \"{}\" is not UTF-8", printable(text));
  return *json;
}

Entry checked_entry(const std::string& name, const Tensor& tensor) {
  if (name == kMetadataKey) fail<ValueError>("save_safetensors: the name {} is reserved; choose another", name);
  if (!tensor) fail<ValueError>("save_safetensors: no tensor was assigned to {}", printable(name));
  if (is_traced(tensor) || Trace::current() != nullptr) {
    fail<ValueError>("save_safetensors: {} cannot be read from a traced function; save what its program returns",
                     printable(name));
  }
  if (is_quantized(tensor.dtype())) {
    fail<TypeError>("save_safetensors: {} is {}, but safetensors has no block formats; cast() it to a float type",
                    printable(name), to_string(tensor));
  }
  TensorData all_rows = tensor.data();
  all_rows.live_rows = {};
  return {name, Tensor(std::move(all_rows))};
}

/// Padded with spaces, so that the data starts aligned for every type. `data_bytes` is set to the size of that.
std::string header_of(std::span<const Entry> entries, const std::map<std::string, std::string>& metadata,
                      std::int64_t& data_bytes) {
  std::vector<std::string> members;
  if (!metadata.empty()) {
    std::vector<std::string> pairs;
    for (const auto& [key, value] : metadata) pairs.push_back(in_quotes(key) + ":" + in_quotes(value));
    members.push_back(fmt::format(R"("{}":{{{}}})", kMetadataKey, fmt::join(pairs, ",")));
  }
  data_bytes = 0;
  for (const auto& [name, tensor] : entries) {
    const std::optional<std::int64_t> end = checked_add(data_bytes, bytes_of(tensor));
    if (!end) fail<LimitError>("save_safetensors: no file can hold these tensors");
    members.push_back(fmt::format(R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})", in_quotes(name),
                                  std::ranges::find(kElementTypes, tensor.dtype(), &ElementType::dtype)->name,
                                  fmt::join(tensor.shape(), ","), data_bytes, *end));
    data_bytes = *end;
  }
  std::string header = fmt::format("{{{}}}", fmt::join(members, ","));
  header.resize(round_up(std::ssize(header), kLengthBytes), ' ');
  if (std::ssize(header) > kMaxHeaderBytes) {
    fail<LimitError>("save_safetensors: the header would take {}, past the format's limit of {}",
                     format_bytes(std::ssize(header)), format_bytes(kMaxHeaderBytes));
  }
  return header;
}

/// Indices [first, stop) of axis 0. A packed matrix has no views, but f32 holds its values exactly.
Tensor rows_of(const Tensor& x, std::int64_t first, std::int64_t stop) {
  if (!x.is_packed()) return slice(x, 0, first, stop);
  std::vector<std::int64_t> rows(stop - first);
  std::iota(rows.begin(), rows.end(), first);
  return cast(take_rows(x, from_values(rows, {stop - first}, x.device())), x.dtype());
}

void write_elements(OutputFile& file, const Tensor& x) {
  if (bytes_of(x) <= kPieceBytes) return file.write(to_bytes(x));
  if (x.is_packed() && (x.rank() > 2 || x.size(0) == 1)) return write_elements(file, contiguous(x));
  if (x.size(0) == 1) return write_elements(file, squeeze(x, 0));
  const std::int64_t step = std::max<std::int64_t>(kPieceBytes / (bytes_of(x) / x.size(0)), 1);
  for (std::int64_t first = 0; first < x.size(0); first += step) {
    write_elements(file, rows_of(x, first, std::min(first + step, x.size(0))));
  }
}

}  // namespace

void save_safetensors(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors,
                      const std::map<std::string, std::string>& metadata) {
  std::vector<Entry> entries;
  for (const auto& [name, tensor] : tensors) entries.push_back(checked_entry(name, tensor));
  // The format allows no gaps, so only this order keeps every tensor aligned.
  std::ranges::stable_sort(entries, std::greater(),
                           [](const Entry& entry) { return block_bytes(entry.tensor.dtype()); });
  std::int64_t data_bytes = 0;
  const std::string header = header_of(entries, metadata, data_bytes);
  const std::int64_t length = std::ssize(header);

  OutputFile file(path);
  require_disk_space(file.path(), checked_add(kLengthBytes + length, data_bytes).value_or(data_bytes));
  file.write(std::as_bytes(std::span(&length, 1)));
  file.write(std::as_bytes(std::span(header)));
  // A tape would keep every piece.
  const Recorder::Pause pause;
  for (const Entry& entry : entries) write_elements(file, entry.tensor);
  file.commit();
}

}  // namespace treadle
