#include "ops/copy.h"

#include "backends/gpu/calls/copy.h"
#include "backends/gpu/steps.h"
#include "backends/gpu/views.h"

namespace treadle::gpu {
namespace {

void write_copy(Recipe& recipe, const NodeSpec& spec) {
  const auto plain = [](const Layout& layout) {
    return layout.packed ? dense_layout(layout.dtype, layout.shape) : layout;
  };
  const Layout source = plain(spec.inputs[0]);
  const Layout destination = plain(spec.outputs[0]);
  if (source.dtype == destination.dtype && is_dense(source) && is_dense(destination) && !spec.has_live_rows) {
    recipe.copy(input(0), output(0), extent_bytes(source));
  } else if (is_quantized(source.dtype) || is_quantized(destination.dtype)) {
    recipe.refuse("it has no kernel for block formats");
  } else {
    const CopyCall call{elements_of(source), elements_of(destination)};
    recipe.launch({"copy.cl"}, "copy_elements", groups_for(call.source.rows), {input(0), output(0)}, call);
  }
}

}  // namespace

Steps copy_steps() { return {{ops::Copy::kName, write_copy}}; }

}  // namespace treadle::gpu
