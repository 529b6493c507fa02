#pragma once

#include "core/refusal_handler.h"

namespace treadle {

/// While one lives, an eager op that its device lacks runs on `fallback`, as it would in a program. Its operands move
/// at each call, so this is for work that is done once, such as loading.
class EagerFallback final : public RefusalHandler {
 public:
  explicit EagerFallback(Device& fallback) : fallback_(fallback) {}

 private:
  void run(const Node& node) override;

  Device& fallback_;
};

}  // namespace treadle
