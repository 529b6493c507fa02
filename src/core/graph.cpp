#include "core/graph.h"

#include <utility>

#include "core/counters.h"
#include "core/tensor_data.h"

namespace treadle {
namespace {

thread_local Trace* innermost = nullptr;

}  // namespace

bool is_traced(const Tensor& tensor) { return dynamic_cast<const StandIn*>(tensor.data().buffer.get()) != nullptr; }

Trace::Trace(Graph& graph) : graph_(graph), outer_(std::exchange(innermost, this)), id_(++counters().traces) {}

Trace::~Trace() { innermost = outer_; }

Trace* Trace::current() { return innermost; }

void Trace::outside(const std::function<void()>& action) {
  struct Resume {
    Trace* paused;
    ~Resume() { innermost = paused; }
  } const resume{std::exchange(innermost, nullptr)};
  action();
}

void Trace::append(Node node) {
  for (const Tensor& output : node.outputs) written_.insert(output.data().buffer.get());
  graph_.nodes.push_back(std::move(node));
}

}  // namespace treadle
