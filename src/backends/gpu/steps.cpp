#include "backends/gpu/steps.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "backends/gpu/format_variant.h"

namespace treadle::gpu {

Steps attention_steps();
Steps convolution_steps();
Steps copy_steps();
Steps create_steps();
Steps elementwise_steps();
Steps image_steps();
Steps indexed_steps();
Steps linear_steps();
Steps matmul_steps();
Steps norm_steps();
Steps paged_attention_steps();
Steps peak_steps();
Steps recurrent_steps();
Steps reduce_steps();
Steps rope_steps();
Steps slot_recurrence_steps();
Steps softmax_steps();
Steps state_scan_steps();

namespace {

Steps all_steps() {
  // clang-format off
  const Steps families[] = {
      attention_steps(),
      convolution_steps(),
      copy_steps(),
      create_steps(),
      elementwise_steps(),
      image_steps(),
      indexed_steps(),
      linear_steps(),
      matmul_steps(),
      norm_steps(),
      paged_attention_steps(),
      peak_steps(),
      recurrent_steps(),
      reduce_steps(),
      rope_steps(),
      slot_recurrence_steps(),
      softmax_steps(),
      state_scan_steps(),
  };
  // clang-format on
  Steps all;
  for (const Steps& family : families) all.insert(all.end(), family.begin(), family.end());
  return all;
}

std::optional<DType> unreadable_type(const NodeSpec& spec) {
  const auto found = std::ranges::find_if_not(spec.inputs, has_unpacker, &Layout::dtype);
  return found == spec.inputs.end() ? std::nullopt : std::optional(found->dtype);
}

}  // namespace

Recipe recipe_for(const NodeSpec& spec, const Target& target) {
  static const Steps steps = all_steps();
  Recipe recipe(target);
  if (const std::optional<DType> dtype = unreadable_type(spec)) {
    recipe.refuse(fmt::format("it has no unpacker for {}", name(*dtype)));
  } else if (const auto step = std::ranges::find(steps, spec.op.name(), &Step::op); step != steps.end()) {
    step->write(recipe, spec);
  } else {
    recipe.refuse("it has no kernel for this op");
  }
  return recipe;
}

}  // namespace treadle::gpu
