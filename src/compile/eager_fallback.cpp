#include "compile/eager_fallback.h"

#include "core/graph.h"
#include "core/recorder.h"
#include "treadle/program.h"

namespace treadle {

void EagerFallback::run(const Node& node) {
  const auto only_it = [&](std::span<const Tensor> /*inputs*/) {
    Trace::current()->append(node);
    return std::vector<Tensor>();
  };
  const Recorder::Pause pause;
  Program(only_it, {}, {.fuse = false, .fallback = &fallback_}).run({});
}

}  // namespace treadle
