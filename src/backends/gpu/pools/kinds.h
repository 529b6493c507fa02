#pragma once

#include <memory>

#include "backends/gpu/pool.h"

namespace treadle::gpu {

/// One range of addresses, whose pages get memory as they are needed. Null if the driver has no virtual memory.
std::unique_ptr<Pool> make_growing_pool(Allocator& driver, const Settings& settings);

/// Cuts requests out of the driver's allocations, and joins the parts again as they come back.
std::unique_ptr<Pool> make_best_fit_pool(Allocator& driver, const Settings& settings);

/// Gives each request an allocation of its own, and keeps a fixed number of idle ones.
std::unique_ptr<Pool> make_fixed_slots_pool(Allocator& driver, const Settings& settings);

/// Keeps nothing and rounds nothing, so that a memory checker sees the ends of each buffer.
std::unique_ptr<Pool> make_no_pool(Allocator& driver, const Settings& settings);

}  // namespace treadle::gpu
