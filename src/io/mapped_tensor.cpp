// Tensors over mapped files. The rest of the readers need no device.

#include <cstring>
#include <utility>

#include "base/fail.h"
#include "base/mapped_file.h"
#include "core/device.h"
#include "core/tensor_data.h"
#include "io/gguf.h"
#include "io/safetensors.h"
#include "io/tensor_file.h"
#include "treadle/files.h"

namespace treadle {
namespace {

/// One tensor's part of a mapped file.
class MappedBuffer final : public Buffer {
 public:
  explicit MappedBuffer(const TensorInfo& info)
      : Buffer(info.bytes, const_cast<std::byte*>(stored_data(info).data())), file_(info.file), start_(info.offset) {}

  void evict(std::int64_t offset, std::int64_t bytes) const override { file_->evict(start_ + offset, bytes); }

 private:
  std::shared_ptr<const MappedFile> file_;
  std::int64_t start_;
};

std::shared_ptr<Buffer> buffer_for(const TensorInfo& info, DType dtype) {
  if (info.bytes == 0) return allocate_host_buffer(0, MemoryUse::whole);
  // Block formats are read byte by byte, and a mapping starts on a page.
  if (is_quantized(dtype) || info.offset % block_bytes(dtype) == 0) return std::make_shared<MappedBuffer>(info);

  std::shared_ptr<Buffer> copy = allocate_host_buffer(info.bytes, MemoryUse::whole);
  const std::span<const std::byte> stored = stored_data(info);
  std::memcpy(copy->host(), stored.data(), stored.size());
  info.file->evict(info.offset, info.bytes);
  return copy;
}

std::map<std::string, Tensor> all_tensors(const TensorFile& file) {
  std::map<std::string, Tensor> tensors;
  for (const TensorInfo& info : file.tensors()) tensors.emplace(info.name, file.tensor(info.name));
  return tensors;
}

}  // namespace

Tensor TensorFile::tensor(std::string_view name, Device& device) const {
  const TensorInfo& stored = info(name);
  const DType dtype = supported_dtype(stored);
  if (!device.uses_host_memory()) {
    fail<DeviceError>("{} cannot read a mapped file. Open the tensor on the CPU and copy it.", device.describe().name);
  }
  std::shared_ptr<Buffer> buffer = buffer_for(stored, dtype);
  buffer->make_read_only();
  return Tensor(
      TensorData{.device = &device, .buffer = std::move(buffer), .layout = dense_layout(dtype, stored.shape)});
}

std::map<std::string, Tensor> load_safetensors(const std::filesystem::path& path) {
  return all_tensors(open_safetensors(path));
}

std::map<std::string, Tensor> load_gguf(const std::filesystem::path& path) { return all_tensors(open_gguf(path)); }

}  // namespace treadle
