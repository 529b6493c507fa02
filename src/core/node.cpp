#include "core/node.h"

#include "base/fail.h"
#include "core/tensor_data.h"

namespace treadle {
namespace {

std::string join(Layouts layouts) {
  std::string text;
  for (const Layout& layout : layouts) text += (text.empty() ? "" : ", ") + to_string(layout);
  return text;
}

}  // namespace

void Op::Interface::lacks(std::string_view part) const { fail<UnsupportedError>("{} has no {}", name(), part); }

std::vector<Layout> layouts_of(std::span<const Tensor> tensors) {
  std::vector<Layout> layouts;
  layouts.reserve(tensors.size());
  for (const Tensor& tensor : tensors) layouts.push_back(tensor.data().layout);
  return layouts;
}

NodeSpec Node::spec() const { return {op, layouts_of(inputs), layouts_of(outputs), static_cast<bool>(live_rows)}; }

void NodeSpec::append_key(std::string& key) const {
  const auto& [its_op, its_inputs, its_outputs, live] = *this;  // Stops compiling if a field is added.
  its_op.append_key(key);
  treadle::append_key(key, its_inputs);
  treadle::append_key(key, its_outputs);
  treadle::append_key(key, live);
}

std::string to_string(const NodeSpec& spec) {
  return fmt::format("{}({}) -> {}", spec.op.name(), join(spec.inputs), join(spec.outputs));
}

}  // namespace treadle
