#include "io/tensor_file.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/fail.h"
#include "base/files.h"
#include "base/mapped_file.h"

namespace treadle {
namespace {

constexpr std::int64_t kMaxElements = std::int64_t{1} << 56;

void check_placement(std::span<const TensorInfo> tensors) {
  std::vector<const TensorInfo*> in_order;
  for (const TensorInfo& tensor : tensors) {
    if (tensor.bytes > 0) in_order.push_back(&tensor);
  }
  std::ranges::sort(in_order, {}, [](const TensorInfo* t) { return std::tie(t->file, t->offset, t->name); });

  const TensorInfo* previous = nullptr;
  for (const TensorInfo* tensor : in_order) {
    const MappedFile& file = *tensor->file;
    if (tensor->offset + tensor->bytes > file.size()) {
      fail<FormatError>("{} is cut short: tensor {} ends at byte {}, but the file has {}. Download it again.",
                        display_name(file.path()), printable(tensor->name), tensor->offset + tensor->bytes,
                        file.size());
    }
    if (previous != nullptr && previous->file == tensor->file && previous->offset + previous->bytes > tensor->offset) {
      fail<FormatError>("{} is damaged: tensors {} and {} overlap. Download it again.", display_name(file.path()),
                        printable(previous->name), printable(tensor->name));
    }
    previous = tensor;
  }
}

}  // namespace

TensorFile::TensorFile(std::string source, std::vector<TensorInfo> tensors)
    : source_(std::move(source)), tensors_(std::move(tensors)) {
  for (const TensorInfo& tensor : tensors_) {
    if (!index_.try_emplace(tensor.name, index_.size()).second) {
      fail<FormatError>("{} is damaged: tensor {} appears twice. Download it again.", source_, printable(tensor.name));
    }
  }
  check_placement(tensors_);
}

const TensorInfo* TensorFile::find(std::string_view name) const {
  const auto found = index_.find(name);
  return found == index_.end() ? nullptr : &tensors_[found->second];
}

const TensorInfo& TensorFile::info(std::string_view name) const {
  const TensorInfo* found = find(name);
  if (found == nullptr) fail<FormatError>("{} has no tensor {}", source_, printable(name));
  return *found;
}

std::optional<std::int64_t> plausible_count(const Shape& shape) {
  // An empty axis does not excuse the others, whose product still makes the strides.
  std::int64_t product = 1;
  for (const std::int64_t size : shape) {
    if (size < 0 || size > kMaxElements / product) return std::nullopt;
    product *= std::max<std::int64_t>(size, 1);
  }
  return std::ranges::find(shape, 0) == shape.end() ? product : 0;
}

std::span<const std::byte> stored_data(const TensorInfo& info) {
  if (info.bytes == 0) return {};
  return info.file->bytes().subspan(static_cast<std::size_t>(info.offset), static_cast<std::size_t>(info.bytes));
}

DType supported_dtype(const TensorInfo& info) {
  if (!info.dtype) {
    fail<UnsupportedError>("{}: tensor {} has type {}, which treadle cannot read. Use the model in another type.",
                           display_name(info.file->path()), printable(info.name), printable(info.type_name));
  }
  return *info.dtype;
}

}  // namespace treadle
