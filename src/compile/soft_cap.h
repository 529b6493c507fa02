#pragma once

#include <cstddef>

#include "core/node.h"

namespace treadle {

class Rewriter;

namespace ops {

/// (x) -> tanh(x * inner) * outer, or tanh(x / inner) * outer. A fusion, under the terms of fused_ops.h.
struct SoftCap {
  static constexpr std::string_view kName = "soft_cap";
  bool divides;
  float inner;
  float outer;

  Signature infer(Layouts inputs) const;
};

}  // namespace ops

/// The fusion rule, which joins `node` to the producer of its operand.
bool numbers_into_tanh(Rewriter& graph, std::size_t index, const Node& node);

}  // namespace treadle
