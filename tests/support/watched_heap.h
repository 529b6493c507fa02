#pragma once

// A program that links treadle_watched_heap has its operator new replaced, on all threads.

#include <cstdint>
#include <functional>

namespace treadle::test {

/// While `action` runs, the allocation after `succeeding` others throws. Returns whether there were that many.
bool fail_one_allocation(std::int64_t succeeding, const std::function<void()>& action);

/// The most that `action` adds to the heap at any time, if it uses one thread.
std::int64_t peak_bytes(const std::function<void()>& action);

}  // namespace treadle::test
