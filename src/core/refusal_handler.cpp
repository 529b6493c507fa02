#include "core/refusal_handler.h"

#include <utility>

#include "core/device.h"

namespace treadle {
namespace {

thread_local RefusalHandler* innermost = nullptr;

}  // namespace

RefusalHandler::RefusalHandler() : outer_(std::exchange(innermost, this)) {}

RefusalHandler::~RefusalHandler() { innermost = outer_; }

bool RefusalHandler::has_run(const Node& node) {
  RefusalHandler* const handler = innermost;
  if (handler == nullptr || handler->is_running_ || !node.device().refusal(node.spec())) return false;
  handler->is_running_ = true;
  try {
    handler->run(node);
  } catch (...) {
    handler->is_running_ = false;
    throw;
  }
  handler->is_running_ = false;
  return true;
}

}  // namespace treadle
