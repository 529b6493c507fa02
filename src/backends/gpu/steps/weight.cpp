#include "backends/gpu/steps/weight.h"

#include <span>

#include "backends/gpu/calls/product.h"
#include "backends/gpu/packing.h"
#include "backends/gpu/views.h"
#include "formats/codebooks.h"

namespace treadle::gpu {

Variant weight_variant(DType dtype) {
  return {"weights.cl",
          {{"FORMAT", static_cast<int>(dtype)},
           {"BLOCK_SIZE", block_size(dtype)},
           {"BLOCK_BYTES", block_bytes(dtype)},
           {"WORDS_START", words_start(dtype)}}};
}

std::int64_t step_size(DType dtype) { return is_float(dtype) ? kFloatStep : kByteStep; }

Weight weight_of(const Layout& layout, const Target& target) {
  Weight weight{.rows = rows_of(unpacked(layout))};
  if (is_in_panels(layout, target)) {
    weight.lone_scales = lone_scales_offset(layout.dtype, layout.shape);
    weight.is_aligned = 1;
  } else if (layout.packed && !is_quantized(layout.dtype)) {
    weight.is_aligned = weight.rows.width % step_size(layout.dtype) == 0;
  }
  return weight;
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
