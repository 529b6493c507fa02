#include "compile/port.h"

#include <array>

#include "core/apply.h"
#include "core/tensor_data.h"
#include "ops/copy.h"
#include "treadle/ops/data.h"

namespace treadle {

Port::Port(const Tensor& example, bool is_read, bool is_written)
    : device_(&example.device()), layout_(example.data().layout), is_read_(is_read), is_written_(is_written) {}

Address Port::enter(const Tensor& given, bool is_usable, bool is_recorded) {
  const TensorData& data = given.data();
  const bool has_moved = is_recorded && (data.buffer->id() != buffer_id_ || data.offset != offset_);
  if (has_moved && copier_ == nullptr && !device_->refusal(byte_copy())) {
    std::shared_ptr<const Kernel> copier = kernel_for(*device_, byte_copy());
    scratch_ = device_->allocate(copier->scratch_bytes(), MemoryUse::whole);
    copier_ = std::move(copier);
  }
  if (!own_ && (!is_usable || copier_ != nullptr)) own_ = allocate(layout_, *device_);
  buffer_id_ = data.buffer->id();
  offset_ = data.offset;
  is_usable_ = is_usable;

  if (!own_) return data.address();
  if (is_read_) carry(given, own_);
  return own_.data().address();
}

void Port::leave(const Tensor& given, bool is_recorded) {
  if (!own_) return;
  if (is_written_) carry(own_, given);
  if (!is_recorded) own_ = {};
}

NodeSpec Port::byte_copy() const {
  const Layout bytes = dense_layout(DType::i8, {extent_bytes(layout_)});
  return {ops::Copy{}, {bytes, bytes}, {bytes}};
}

void Port::carry(const Tensor& source, const Tensor& destination) {
  if (extent_bytes(layout_) == 0) return;
  if (!is_usable_ || copier_ == nullptr) {
    copy(source, destination);
    return;
  }
  const std::array operands = {source.data().address(), destination.data().address()};
  const Launch launch{copier_.get(), operands, std::span(operands).last(1), {}, {scratch_.get(), 0}};
  destination.data().buffer->note_write();
  device_->run({&launch, 1});
}

}  // namespace treadle
