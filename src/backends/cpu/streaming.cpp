#include "backends/cpu/streaming.h"

#include "backends/cpu/isa/product.h"

namespace treadle::cpu_backend {
namespace {

// Its first-level cache has 8 ways, as that of Zen 4 has. With 12 streams, it loses a third of its speed.
constexpr Streaming kZen3{.streams = 4, .ahead_bytes = 576, .most_tokens = 8, .task_panels = 4};

// Its cache has 12 ways. It loads only about one vector a cycle, so tiles soon pay for quantised weights.
constexpr Streaming kIceLakeFloats{.streams = 12, .ahead_bytes = 576, .most_tokens = 8, .task_panels = 12};
constexpr Streaming kIceLakeBlocks{.streams = 12, .ahead_bytes = 576, .most_tokens = 5, .task_panels = 12};

// With 12 streams it loses a quarter. Blocks of one step are fastest in a single stream, if the rows are short.
constexpr Streaming kZen5{.streams = 2, .ahead_bytes = 2560, .most_tokens = 32, .task_panels = 16};
constexpr Streaming kZen5SmallBlocks{.streams = 1, .ahead_bytes = 5120, .most_tokens = 32, .task_panels = 16};

template <Streaming kChoice>
constexpr Streaming checked() {
  static_assert(kChoice.streams * kChoice.most_tokens <= kMostStreamSums);
  return kChoice;
}

}  // namespace

Streaming choose_streaming(CpuCore core, std::int64_t lanes, DType weight) {
  if (lanes < 16 || core == CpuCore::zen4_or_older) return checked<kZen3>();
  if (core == CpuCore::other) return is_float(weight) ? checked<kIceLakeFloats>() : checked<kIceLakeBlocks>();
  return is_float(weight) || block_size(weight) > kStep ? checked<kZen5>() : checked<kZen5SmallBlocks>();
}

}  // namespace treadle::cpu_backend
