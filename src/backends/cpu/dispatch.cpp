#include "backends/cpu/dispatch.h"

#include <cmath>
#include <vector>

#include "backends/cpu/isa/elementwise.h"
#include "backends/cpu/matrix.h"
#include "base/float_mode.h"
#include "base/log.h"
#include "base/machine.h"

namespace treadle::cpu_backend {

// clang-format off
namespace generic { extern const Isa kIsa; }
namespace generic16 { extern const Isa kIsa; }
namespace avx2 { extern const Isa kIsa; }
namespace avx512 { extern const Isa kIsa; }
namespace neon { extern const Isa kIsa; }
// clang-format on

namespace {

constexpr std::int64_t kRows = 32;
constexpr std::int64_t kWidth = 256;

std::vector<float> sample_results(const Isa& isa, DType dtype) {
  const Layout layout = dense_layout(dtype, {kRows, kWidth});
  std::vector<std::byte> weight(extent_bytes(layout));
  std::uint32_t state = 1;
  for (std::byte& byte : weight) {
    state = state * 1664525 + 1013904223;
    byte = static_cast<std::byte>(state >> 24 & 0xBF);  // Without bit 6, every f16 is below 2.
  }
  std::vector<float> x(kWidth);
  for (std::int64_t i = 0; i < kWidth; ++i) x[i] = static_cast<float>(i * 37 % 101 - 50) / 64;

  const Matrix matrix({&isa, 1}, layout);
  std::vector<std::byte> activations(kTokenUnit * matrix.token_bytes());
  matrix.prepare(x.data(), activations.data(), 0, matrix.kernels().tile_tokens);
  std::vector<float> sums(kRows);
  matrix.multiply_tiles({weight.data(), 0, kRows, activations.data(), 1, sums.data(), kRows},
                        allocate_host_buffer(matrix.workspace_bytes(), MemoryUse::whole)->host());
  isa.elementwise->activate(Activation::silu, x.data(), sums.data(), sums.data(), kRows);
  return sums;
}

std::vector<const Isa*> candidates() {
  [[maybe_unused]] const CpuFeatures features = cpu_features();
  std::vector<const Isa*> found;
#if defined(__x86_64__) && defined(TREADLE_EMULATE_AVX512)
  if (features.avx2) found = {&avx512::kIsa, &avx2::kIsa};
#elif defined(__x86_64__)
#if defined(TREADLE_AVX512)
  if (features.avx512) found.push_back(&avx512::kIsa);
#endif
  if (features.avx2) found.push_back(&avx2::kIsa);
#elif defined(__aarch64__)
  if (features.neon_dot_product) found.push_back(&neon::kIsa);
#endif
  return found;
}

}  // namespace

bool passes_self_test(const Isa& isa, const Isa& baseline) {
  const StandardFloatMode float_mode;
  for (const DType dtype : {DType::f16, DType::q8_0, DType::q4_k}) {
    const std::vector<float> expected = sample_results(baseline, dtype);
    const std::vector<float> found = sample_results(isa, dtype);
    float largest = 0;
    for (const float value : expected) largest = std::max(largest, std::abs(value));
    if (!std::ranges::equal(found, expected, [&](float a, float b) { return std::abs(a - b) <= 1e-4F * largest; }))
      return false;
  }
  return true;
}

std::span<const Isa* const> usable_instruction_sets() {
  static const auto* const usable = [] {
    auto* passed = new std::vector<const Isa*>;
    for (const Isa* isa : candidates()) {
      if (passes_self_test(*isa, generic::kIsa)) {
        passed->push_back(isa);
      } else {
        log(LogLevel::warning, "this CPU claims {} but computes wrong results with it, so it is not used", isa->name);
      }
    }
    passed->push_back(&generic::kIsa);
#if defined(TREADLE_GENERIC16)
    passed->push_back(&generic16::kIsa);
#endif
    return passed;
  }();
  return *usable;
}

}  // namespace treadle::cpu_backend
