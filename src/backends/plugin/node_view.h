#pragma once

#include <vector>

#include "backends/plugin/vocabulary.h"
#include "core/node.h"
#include "treadle/plugin.h"

namespace treadle::plugin {

/// It points into the layout.
treadle_plugin_operand operand_view(const Layout& layout);

/// A node as a plug-in sees it, with all that it points to.
class NodeView {
 public:
  explicit NodeView(NodeSpec spec);
  NodeView(const NodeView&) = delete;
  NodeView& operator=(const NodeView&) = delete;

  const NodeSpec& spec() const { return spec_; }
  const treadle_plugin_node* get() const { return &node_; }

 private:
  NodeSpec spec_;
  std::vector<Attribute> values_;
  /// The inputs, then the outputs.
  std::vector<treadle_plugin_operand> operands_;
  std::vector<treadle_plugin_attribute> attributes_;
  // A plug-in is given pointers, so that the structs can grow.
  std::vector<const treadle_plugin_operand*> operand_pointers_;
  std::vector<const treadle_plugin_attribute*> attribute_pointers_;
  treadle_plugin_node node_{};
};

}  // namespace treadle::plugin
