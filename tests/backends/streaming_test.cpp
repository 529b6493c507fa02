// Each core's way of streaming weights is tested on any machine.

#include <gtest/gtest.h>

#include <vector>

#include "backends/cpu/dispatch.h"
#include "backends/cpu/matrix.h"
#include "conformance/weights.h"
#include "support/tensors.h"

namespace treadle::cpu_backend {
namespace {

// With 16 lanes, there are more panels than streams, and they do not divide evenly.
constexpr std::int64_t kRows = 25 * std::int64_t{16};
constexpr std::int64_t kWidth = 512;

std::shared_ptr<Buffer> aligned(std::int64_t bytes) { return allocate_host_buffer(bytes, MemoryUse::whole); }

std::shared_ptr<Buffer> packed(const Isa& isa, const Tensor& weight) {
  const Rows source({&isa, 1}, dense_layout(weight.dtype(), weight.shape()));
  const Panels panels(isa, weight.dtype(), weight.shape());
  const std::vector<std::byte> stored = to_bytes(weight);
  std::shared_ptr<Buffer> result = aligned(panels.count() * panels.panel_bytes());
  for (std::int64_t panel = 0; panel < panels.count(); ++panel) {
    panels.pack(source, stored.data(), panel, 0, kWidth, result->host() + panel * panels.panel_bytes());
  }
  return result;
}

std::vector<float> multiply(const Matrix& matrix, const Buffer& weight, std::span<const float> x, bool streamed) {
  const std::int64_t tokens = std::ssize(x) / kWidth;
  const auto activations = aligned(round_up(tokens, kTokenUnit) * matrix.token_bytes());
  for (std::int64_t token = 0; token < tokens; ++token) {
    matrix.prepare(&x[token * kWidth], activations->host(), token, streamed ? tokens : matrix.kernels().tile_tokens);
  }
  std::vector<float> sums(tokens * kRows);
  const Block block{weight.host(), 0, kRows, activations->host(), tokens, sums.data(), kRows};
  if (streamed) {
    matrix.multiply_streams(block);
  } else {
    matrix.multiply_tiles(block, aligned(matrix.workspace_bytes())->host());
  }
  return sums;
}

TEST(Streaming, GivesTheSumsOfTilesOnEveryKindOfCore) {
  for (const DType dtype : {DType::f16, DType::q8_0, DType::q4_k}) {
    conformance::Random random(1, name(dtype));
    const Tensor weight = conformance::weights(random, {kRows, kWidth}, dtype);
    const std::vector<float> x = to_floats(conformance::floats(random, {kMostStreamSums, kWidth}));
    Layout layout = dense_layout(dtype, weight.shape());
    layout.packed = true;
    for (const Isa* isa : usable_instruction_sets()) {
      const auto panels = packed(*isa, weight);
      for (const CpuCore core : {CpuCore::other, CpuCore::zen4_or_older, CpuCore::zen5_or_newer}) {
        const Matrix matrix({isa, 1, core}, layout);
        const int most = matrix.streaming().most_tokens;
        for (const int tokens : {1, most - 1, most}) {
          const std::span<const float> some = std::span(x).first(tokens * kWidth);
          EXPECT_TRUE(multiply(matrix, *panels, some, true) == multiply(matrix, *panels, some, false))
              << name(dtype) << " on " << isa->name << ", core " << static_cast<int>(core) << ", " << tokens;
        }
      }
    }
  }
}

}  // namespace
}  // namespace treadle::cpu_backend
