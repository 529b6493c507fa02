#pragma once

// The i32 data that programs read, and that changes between their runs. A device's upload blocks, so there are few.

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "treadle/tensor.h"

namespace treadle {

/// One tensor on each of some devices, of which one may be given more than once.
class DeviceCopies {
 public:
  DeviceCopies(const Shape& shape, std::span<Device* const> devices);

  const Tensor& on(const Device& device) const;

  /// Overwrites the elements from `first` on, in every copy.
  void upload(std::span<const std::int32_t> values, std::int64_t first) const;

 private:
  std::vector<Tensor> copies_;
};

/// Short lists that lie in one buffer, and so go to a device in one upload. Only the constructor and view() allocate.
class InputLists {
 public:
  InputLists(int lists, std::int64_t longest, std::span<Device* const> devices);

  /// Empties the lists. Each has `room` values until the next call, which also decides where they lie.
  void clear(std::int64_t room);
  void put(int list, std::int64_t value) {
    values_[list * stride_ + sizes_[list]++] = static_cast<std::int32_t>(value);
  }
  std::int64_t size(int list) const { return sizes_[list]; }
  void upload() const;

  /// The first `size` values of a list, whenever the lists have this `room`.
  Tensor view(int list, std::int64_t size, std::int64_t room, const Device& device) const;

  /// The same with live rows, whose number is the one value of the list `count`.
  Tensor live_view(int list, std::int64_t size, int count, std::int64_t room, const Device& device) const;

 private:
  std::vector<std::int32_t> values_;
  std::vector<std::int64_t> sizes_;
  std::int64_t stride_ = 0;
  DeviceCopies copies_;
};

/// An i32 [rows, width] that remembers what the devices hold, and uploads only what changes.
class PageTable {
 public:
  PageTable(std::int64_t rows, std::int64_t width, std::span<Device* const> devices);

  const Tensor& on(const Device& device) const { return copies_.on(device); }

  /// Sets the first entries of a row. Allocates nothing.
  void set_row(std::int64_t row, std::span<const std::int32_t> entries);

 private:
  std::int64_t width_;
  /// The first `known_[row]` entries of each row are what the devices have. The rest are never touched.
  std::unique_ptr<std::int32_t[]> mirror_;
  std::vector<std::int64_t> known_;
  DeviceCopies copies_;
};

/// The size of the program that serves `count` rows: the next power of two, but at most `largest`.
std::int64_t round_to_bucket(std::int64_t count, std::int64_t largest);

}  // namespace treadle
