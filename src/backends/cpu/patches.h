#pragma once

#include "backends/cpu/factor.h"
#include "backends/cpu/isa/image.h"
#include "backends/cpu/isa/matmul.h"
#include "ops/windows.h"

namespace treadle::cpu_backend {

inline const float* floats_at(Address address) { return reinterpret_cast<const float*>(address.host()); }
inline float* result_floats(const Launch& launch) { return reinterpret_cast<float*>(launch.outputs[0].host()); }

inline WindowRange window_range(const ops::Windows& windows, Interval places) {
  const auto axis = [](const ops::Slide& slide) -> GridAxis {
    const auto narrow = [](std::int64_t value) { return static_cast<std::int32_t>(value); };
    return {narrow(slide.size),    narrow(slide.kernel),   narrow(slide.stride),
            narrow(slide.padding), narrow(slide.dilation), narrow(slide.places)};
  };
  return {axis(windows.down), axis(windows.across), places.first, places.count};
}

/// Part of what unfold() makes of some planes, stored by row.
inline PatchBlock patch_rows(const Isa& isa, const ops::Windows& windows, Interval rows, Interval places,
                             std::int64_t stride) {
  return {window_range(windows, places), rows.first, rows.count, stride, isa.matmul->panel_width, places.count};
}

/// What unfold() would make of some planes, as a factor. Only the part that is asked for ever exists.
class Patches final : public Factor {
 public:
  Patches(const Isa& isa, const ops::Windows& windows, const float* planes)
      : isa_(isa), windows_(windows), planes_(planes) {}

  void read_rows(Interval rows, Interval columns, float* buffer, const float** starts) const override {
    PatchBlock block = patch_rows(isa_, windows_, rows, columns, pitch(columns.count));
    block.columns = round_up(columns.count, isa_.matmul->lanes);
    isa_.image->gather_patches(block, planes_, buffer);
    for (std::int64_t row = 0; row < rows.count; ++row) starts[row] = buffer + row * block.row_stride;
  }

  void pack_panels(Interval rows, Interval columns, float* /*buffer*/, float* panels) const override {
    const std::int64_t width = isa_.matmul->panel_width;
    PatchBlock block = patch_rows(isa_, windows_, rows, columns, width);
    block.panel_stride = rows.count * width;
    block.columns = round_up(columns.count, width);
    isa_.image->gather_patches(block, planes_, panels);
  }

 private:
  const Isa& isa_;
  const ops::Windows& windows_;
  const float* planes_;
};

}  // namespace treadle::cpu_backend
