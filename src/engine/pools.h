#pragma once

// The engine hands out the layers' state in pages, which come from four pools. All layers that draw on a pool use the
// same page numbers for a sequence, each in tensors of its own.

#include <array>
#include <cstdint>

namespace treadle {

enum Pool : std::uint8_t {
  kFullPool,    ///< keys and values of every token
  kWindowPool,  ///< those of windowed layers, whose early pages go back while the sequence goes on
  kSourcePool,  ///< those of an encoded source, which are written once
  kSlotPool,    ///< recurrent state, of which a sequence has one page: its slot
};

inline constexpr std::array kPools{kFullPool, kWindowPool, kSourcePool, kSlotPool};

template <class Value>
using ByPool = std::array<Value, kPools.size()>;

// Each token overwrites a slot, so that can be neither shared nor taken back. Where a model's state cannot do what is
// asked, the scheduler computes the sequence again.

/// Whether two sequences can share the state of a common beginning.
constexpr bool can_fork(Pool pool) { return pool != kSlotPool; }

/// Whether a sequence can go back to an earlier position. A window can while it still has the pages: for a chunk.
constexpr bool can_rewind(Pool pool) { return pool != kSlotPool; }

}  // namespace treadle
