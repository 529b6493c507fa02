#pragma once

#include <cstdint>

namespace treadle::test {

/// How many times any thread of this process has called malloc or its kin, as operator new does.
std::int64_t heap_allocations();

}  // namespace treadle::test
