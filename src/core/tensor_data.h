#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "core/buffer.h"
#include "core/layout.h"
#include "treadle/tensor.h"

namespace treadle {

/// What a Tensor is a handle to.
struct TensorData {
  Device* device = nullptr;
  std::shared_ptr<Buffer> buffer;
  /// Of the first element, in bytes.
  std::int64_t offset = 0;
  Layout layout;
  /// See with_live_rows(). No tensor if all rows are live.
  Tensor live_rows;

  Address address() const { return {buffer.get(), offset}; }
};

/// A tensor with this layout over new memory; while tracing, over a stand-in for it.
Tensor allocate(const Layout& layout, Device& device, MemoryUse use = MemoryUse::whole);

/// The layout that `device` packs such a tensor in.
Layout packed_layout(DType dtype, const Shape& shape, const Device& device);

/// Whether the two may share a byte.
bool overlap(const Tensor& a, const Tensor& b);

/// Throws ValueError, naming the caller, if the tensor is read-only or broadcast.
void require_writable(std::string_view caller, const Tensor& tensor);

/// Overwrites the first bytes of a contiguous tensor, now. Allocates nothing.
void write_bytes(const Tensor& destination, std::span<const std::byte> bytes);

/// Reads the first bytes of a contiguous tensor, once all that writes it has ended. Allocates nothing.
void read_bytes(const Tensor& source, std::span<std::byte> bytes);

/// A view of `x` of which only the first `count` indices of axis 0 matter, where `count` is an i32 [1] that is read at
/// each launch and lies in [0, size]. This lets one plan serve every batch up to its size. Ops that work row by row
/// pass the count on to their results, whose other rows are unspecified; dead rows write no cache.
Tensor with_live_rows(const Tensor& x, const Tensor& count);

}  // namespace treadle
