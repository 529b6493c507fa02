#pragma once

#include "core/node.h"

namespace treadle {

/// While one lives, its thread hands it the eager nodes that their device refuses, instead of throwing.
class RefusalHandler {
 public:
  RefusalHandler();
  RefusalHandler(const RefusalHandler&) = delete;
  RefusalHandler& operator=(const RefusalHandler&) = delete;
  virtual ~RefusalHandler();

  /// Whether the thread's innermost handler has run the node. It is not asked about the nodes that it applies itself.
  static bool has_run(const Node& node);

 private:
  virtual void run(const Node& node) = 0;

  RefusalHandler* outer_;
  bool is_running_ = false;
};

}  // namespace treadle
