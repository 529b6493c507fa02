#include "compile/trace.h"

#include <unordered_set>

#include "core/tensor_data.h"
#include "treadle/ops/data.h"

namespace treadle {
namespace {

Tensor stand_in_for(const Tensor& tensor, const Layout& layout) {
  const Tensor value = allocate(layout, tensor.device());
  const Tensor& live_rows = tensor.data().live_rows;
  return live_rows ? with_live_rows(value, live_rows) : value;
}

Layout dense_like(const Tensor& tensor) { return dense_layout(tensor.dtype(), tensor.shape()); }

}  // namespace

Graph trace(const TensorFunction& function, std::span<const Tensor> examples) {
  Graph graph;
  const Trace tracing(graph);
  std::unordered_set<const Buffer*> taken;
  for (const Tensor& example : examples) {
    // A broadcast layout could not hold the other inputs that the program may be given.
    const Layout& layout = example.data().layout;
    graph.inputs.push_back(stand_in_for(example, is_broadcast(layout) ? dense_like(example) : layout));
    taken.insert(graph.inputs.back().data().buffer.get());
  }
  for (const Tensor& result : function(graph.inputs)) {
    const TensorData& data = result.data();
    const bool fills_own_buffer = is_traced(result) && tracing.has_written(*data.buffer) && result.is_contiguous() &&
                                  extent_bytes(data.layout) == data.buffer->bytes() &&
                                  taken.insert(data.buffer.get()).second;
    graph.outputs.push_back(fills_own_buffer ? result : copy(result, stand_in_for(result, dense_like(result))));
  }
  return graph;
}

}  // namespace treadle
