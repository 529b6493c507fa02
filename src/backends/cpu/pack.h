#pragma once

#include <cstdint>
#include <memory>

#include "backends/cpu/context.h"

namespace treadle::cpu_backend {

/// The kernels of a copy from a dense tensor into a packed one, and back.
std::unique_ptr<Kernel> prepare_pack(const Context& context, const Layout& source);
std::unique_ptr<Kernel> prepare_unpack(const Context& context, const Layout& destination);

/// Gives back part of a source that has been copied, so that reading a mapped file never holds much of it.
inline void evict(Address source, std::int64_t offset, std::int64_t bytes) {
  constexpr std::int64_t kLeastEvictedBytes = 64 << 10;
  if (bytes >= kLeastEvictedBytes) source.buffer->evict(source.offset + offset, bytes);
}

}  // namespace treadle::cpu_backend
