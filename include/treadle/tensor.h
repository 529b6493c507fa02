#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "treadle/device.h"
#include "treadle/dtype.h"
#include "treadle/shape.h"

namespace treadle {

struct TensorData;

/// A handle to a strided view of a buffer. Copying a Tensor copies the handle and shares the elements.
class Tensor {
 public:
  /// No tensor. Every call on it but the test for truth throws ValueError.
  Tensor() = default;

  explicit operator bool() const { return data_ != nullptr; }

  DType dtype() const;
  const Shape& shape() const;
  const Strides& strides() const;
  Device& device() const;

  int rank() const { return shape().rank(); }
  std::int64_t count() const { return shape().count(); }

  /// A negative axis counts from the end. Throws ShapeError if there is no such axis.
  std::int64_t size(int axis) const;

  /// Whether the elements lie in row-major order with no gaps.
  bool is_contiguous() const;

  /// Whether the elements lie in the device's own layout; see pack().
  bool is_packed() const;

  /// These two are for the runtime, and no part of the public interface.
  explicit Tensor(TensorData data);
  const TensorData& data() const;

 private:
  std::shared_ptr<const TensorData> data_;
};

/// Such as "f32[4, 512]".
std::string to_string(const Tensor& tensor);

/// A contiguous tensor whose elements are not set. The last axis of a block format holds whole blocks.
/// Throws ShapeError or MemoryError.
Tensor empty(const Shape& shape, DType dtype = DType::f32, Device& device = cpu());

/// A contiguous tensor over the caller's memory, with no copy. The memory must be aligned for its elements, and last as
/// long as the tensor and its views do; they keep `owner` alive. The device must be one that reads host memory.
Tensor wrap(void* memory, const Shape& shape, DType dtype, std::shared_ptr<const void> owner = {},
            Device& device = cpu());

/// The same over memory that must not change: writing to the result throws ValueError.
Tensor wrap(const void* memory, const Shape& shape, DType dtype, std::shared_ptr<const void> owner = {},
            Device& device = cpu());

}  // namespace treadle
