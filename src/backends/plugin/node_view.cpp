#include "backends/plugin/node_view.h"

#include <utility>

namespace treadle::plugin {

// The names of types and ops are literals, and so end in a zero.
// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage)
treadle_plugin_operand operand_view(const Layout& layout) {
  const auto unpacked = is_dense(layout) ? TREADLE_PLUGIN_DENSE : TREADLE_PLUGIN_STRIDED;
  return {.type = name(layout.dtype).data(),
          .layout = layout.packed ? TREADLE_PLUGIN_PACKED : unpacked,
          .rank = layout.shape.rank(),
          .shape = layout.shape.begin(),
          .strides = layout.strides.begin(),
          .bytes = extent_bytes(layout)};
}

NodeView::NodeView(NodeSpec spec) : spec_(std::move(spec)), values_(attributes_of(spec_.op)) {
  for (const Layout& input : spec_.inputs) operands_.push_back(operand_view(input));
  for (const Layout& output : spec_.outputs) operands_.push_back(operand_view(output));
  for (const Attribute& value : values_) {
    attributes_.push_back({value.name.c_str(), value.integer, value.real, value.text.c_str(), value.list.data()});
  }
  for (const treadle_plugin_operand& operand : operands_) operand_pointers_.push_back(&operand);
  for (const treadle_plugin_attribute& attribute : attributes_) attribute_pointers_.push_back(&attribute);
  node_ = {.size = sizeof node_,
           .op = spec_.op.name().data(),
           .input_count = spec_.inputs.size(),
           .inputs = operand_pointers_.data(),
           .output_count = spec_.outputs.size(),
           .outputs = operand_pointers_.data() + spec_.inputs.size(),
           .attribute_count = attributes_.size(),
           .attributes = attribute_pointers_.data(),
           .has_live_rows = spec_.has_live_rows ? 1 : 0};
}
// NOLINTEND(bugprone-suspicious-stringview-data-usage)

}  // namespace treadle::plugin
