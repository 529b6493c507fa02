#include "io/gguf_writer.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/fail.h"
#include "base/files.h"
#include "base/sizes.h"
#include "io/gguf_format.h"
#include "io/tensor_file.h"

namespace treadle {
namespace {

using gguf::put;
using gguf::put_string;

// What ggml can load.
constexpr int kMaxAxes = 4;
constexpr std::size_t kMaxNameBytes = 63;

constexpr std::int64_t kMaxDataBytes = std::int64_t{1} << 61;

std::int64_t checked_bytes(const GgufTensorSpec& tensor) {
  const std::string name = printable(tensor.name);
  if (tensor.name.empty() || tensor.name.size() > kMaxNameBytes) {
    fail<ValueError>("a tensor's name in GGUF has 1 to {} bytes, which \"{}\" has not", kMaxNameBytes, name);
  }
  const std::optional<std::int64_t> count = plausible_count(tensor.shape);
  if (!count || tensor.shape.rank() > kMaxAxes) {
    fail<ShapeError>("GGUF cannot hold tensor {} with the shape {}", name, to_string(tensor.shape));
  }
  const gguf::TensorType& type = gguf::tensor_type(tensor.dtype);
  const std::int64_t width = tensor.shape.rank() == 0 ? 1 : tensor.shape[-1];
  if (width % type.block_size != 0) {
    fail<ShapeError>("tensor {} has rows of {}, but {} comes in blocks of {}", name, width, type.name, type.block_size);
  }
  return *count / type.block_size * type.block_bytes;
}

void put_entry(std::string& header, std::string_view key, const GgufValue& value) {
  put_string(header, key);
  if (value.is_array) put(header, static_cast<std::uint32_t>(GgufType::array));
  put(header, static_cast<std::uint32_t>(value.type));
  if (value.is_array) put(header, value.count);
  header += gguf::as_text(value.encoded);
}

void put_tensor(std::string& header, const GgufTensorSpec& tensor, std::int64_t offset) {
  put_string(header, tensor.name);
  put(header, static_cast<std::uint32_t>(tensor.shape.rank()));
  for (int axis = tensor.shape.rank(); axis-- > 0;) put(header, tensor.shape[axis]);
  put(header, gguf::tensor_type(tensor.dtype).id);
  put(header, offset);
}

}  // namespace

GgufWriter::GgufWriter(const std::filesystem::path& path, const GgufMetadata& metadata,
                       std::span<const GgufTensorSpec> tensors)
    : file_(path), alignment_(gguf::alignment(metadata)) {
  std::vector<std::string> keys = metadata.keys();
  std::erase_if(keys, [](const std::string& key) { return key.starts_with("split."); });

  std::string header(gguf::kMagic);
  put(header, gguf::kVersion);
  put<std::uint64_t>(header, tensors.size());
  put<std::uint64_t>(header, keys.size());
  for (const std::string& key : keys) put_entry(header, key, metadata.value(key));

  std::set<std::string_view> names;
  std::int64_t data_bytes = 0;
  for (const GgufTensorSpec& tensor : tensors) {
    if (!names.insert(tensor.name).second) fail<ValueError>("tensor {} is listed twice", printable(tensor.name));
    slots_.push_back({tensor.name, checked_bytes(tensor)});
    put_tensor(header, tensor, data_bytes);
    data_bytes += round_up(slots_.back().bytes, alignment_);
    if (data_bytes > kMaxDataBytes) fail<LimitError>("the tensors are too large for one file");
  }
  file_bytes_ = round_up(std::ssize(header), alignment_) + data_bytes;
  require_disk_space(file_.path(), file_bytes_);

  file_.write(std::as_bytes(std::span(header)));
  pad(std::ssize(header));
  close_full_slots();
}

void GgufWriter::append(std::span<const std::byte> data) {
  while (!data.empty()) {
    if (current_ == slots_.size()) {
      fail<ValueError>("{} was given {} bytes more than its tensors hold", display_name(file_.path()), data.size());
    }
    const std::size_t count = std::min(data.size(), static_cast<std::size_t>(slots_[current_].bytes - filled_));
    file_.write(data.first(count));
    data = data.subspan(count);
    filled_ += static_cast<std::int64_t>(count);
    close_full_slots();
  }
}

void GgufWriter::commit() {
  if (current_ < slots_.size()) {
    fail<ValueError>("{} is not complete: tensor {} has {} of its {} bytes", display_name(file_.path()),
                     printable(slots_[current_].name), filled_, slots_[current_].bytes);
  }
  file_.commit();
}

void GgufWriter::pad(std::int64_t bytes_written) {
  static constexpr std::array<std::byte, 4096> kZeros{};
  for (std::int64_t left = round_up(bytes_written, alignment_) - bytes_written; left > 0; left -= std::ssize(kZeros)) {
    file_.write(std::span(kZeros).first(static_cast<std::size_t>(std::min(left, std::ssize(kZeros)))));
  }
}

void GgufWriter::close_full_slots() {
  for (; current_ < slots_.size() && filled_ == slots_[current_].bytes; ++current_) {
    pad(filled_);
    filled_ = 0;
  }
}

}  // namespace treadle
