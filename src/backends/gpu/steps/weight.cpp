#include "backends/gpu/steps/weight.h"

#include <optional>
#include <span>

#include "backends/gpu/calls/product.h"
#include "backends/gpu/calls/staging.h"
#include "backends/gpu/format_variant.h"
#include "backends/gpu/packing.h"
#include "backends/gpu/views.h"
#include "formats/codebooks.h"

namespace treadle::gpu {
namespace {

/// The groups of one token's product that must fit a multiprocessor, where CUDA's own choice would spill registers. 4
/// leave an item 128 of them, and 6 leave it 80.
std::optional<int> resident_groups(DType dtype) {
  if (block_size(dtype) > kByteStep) return 4;
  return dtype == DType::q4_0 ? std::optional(6) : std::nullopt;
}

}  // namespace

bool is_aligned(const Layout& weight, const Target& target) {
  if (is_quantized(weight.dtype)) return is_in_panels(weight, target);
  return weight.packed && weight.shape[-1] % step_size(weight.dtype) == 0;
}

Variant weight_variant(const Layout& weight, const Target& target, std::int64_t tokens) {
  Variant variant = format_variant(weight.dtype, tokens);
  variant.defines.insert(variant.defines.end(), {{"IS_ALIGNED", is_aligned(weight, target)}, {"TOKENS", tokens}});
  if (const std::optional<int> groups = resident_groups(weight.dtype); groups && tokens == 1) {
    variant.defines.emplace_back("RESIDENT_GROUPS", *groups);
  }
  return variant;
}

std::int64_t step_size(DType dtype) { return is_float(dtype) ? kFloatStep : kByteStep; }

Weight weight_of(const Layout& layout, const Target& target) {
  return {rows_of(unpacked(layout)), is_in_panels(layout, target) ? lone_scales_offset(layout.dtype, layout.shape) : 0};
}

Operand add_codebook(Recipe& recipe, DType dtype) {
  const auto add = [&](const auto& table) { return recipe.table(std::as_bytes(std::span(table))); };
  // clang-format off
  switch (dtype) {
    case DType::iq4_nl:
    case DType::iq4_xs: return add(kIq4Values);
    case DType::mxfp4: return add(kMxfp4Values);
    case DType::iq3_s: return add(kIq3SGrid);
    case DType::iq3_xxs: return add(kIq3XxsGrid);
    case DType::iq2_s: return add(kIq2SGrid);
    case DType::iq2_xs: return add(kIq2XsGrid);
    case DType::iq2_xxs: return add(kIq2XxsGrid);
    case DType::iq1_s:
    case DType::iq1_m: return add(kIq1Grid);
    default: return {};
  }
  // clang-format on
}

}  // namespace treadle::gpu
