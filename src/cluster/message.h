#pragma once

// Values go as they lie in memory, since all the ranks are one build.

#include <cstdint>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>

#include "base/copy_bytes.h"
#include "base/fail.h"
#include "cluster/transport.h"

namespace treadle::cluster {

template <class Value>
concept Plain = std::is_trivially_copyable_v<Value> && !std::ranges::range<Value>;

class Writer {
 public:
  template <Plain Value>
  Writer& put(const Value& value) {
    return append(std::as_bytes(std::span(&value, 1)));
  }

  /// A string, or a vector or span of plain values.
  template <std::ranges::contiguous_range List>
  Writer& put(const List& list) {
    return put(std::ssize(list)).append(std::as_bytes(std::span(list)));
  }

  /// Room for the caller to fill before the next call.
  std::span<std::byte> extend(std::size_t count) {
    bytes_.resize(bytes_.size() + count);
    return std::span(bytes_).last(count);
  }

  Bytes finish() { return std::move(bytes_); }

 private:
  Writer& append(std::span<const std::byte> bytes) {
    copy_bytes(bytes, extend(bytes.size()).data());
    return *this;
  }

  Bytes bytes_;
};

/// Takes what a Writer put, in the same order. Throws FormatError past the end.
class Reader {
 public:
  explicit Reader(Bytes bytes) : bytes_(std::move(bytes)) {}

  template <Plain Value>
  Value get() {
    Value value{};
    copy_bytes(take(sizeof value), &value);
    return value;
  }

  template <std::ranges::contiguous_range List>
  List get() {
    const auto count = get<std::size_t>();
    const std::span<const std::byte> bytes = take(count, sizeof(typename List::value_type));
    List list(count, {});
    copy_bytes(bytes, list.data());
    return list;
  }

  std::span<const std::byte> take(std::size_t count, std::size_t size = 1) {
    if (count > (bytes_.size() - read_) / size)
      fail<FormatError>("a rank's message is cut short. Is it another build?");
    return std::span(bytes_).subspan(std::exchange(read_, read_ + count * size), count * size);
  }

  bool is_done() const { return read_ == bytes_.size(); }

 private:
  Bytes bytes_;
  std::size_t read_ = 0;
};

}  // namespace treadle::cluster
