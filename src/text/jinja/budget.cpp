#include "text/jinja/budget.h"

#include <cassert>

#include "base/fail.h"

namespace treadle::jinja {
namespace {

thread_local Budget* current = nullptr;

}  // namespace

Budget::Budget() {
  assert(current == nullptr);
  current = this;
}

Budget::~Budget() { current = nullptr; }

void Budget::spend(std::size_t steps) {
  if (current == nullptr) return;
  current->steps_ += steps;
  if (current->steps_ > kMaxSteps) fail<LimitError>("rendering takes more than {} steps", kMaxSteps);
}

void Budget::claim(std::size_t bytes) {
  if (current == nullptr) return;
  if (bytes > kMaxMemoryBytes - current->bytes_) {
    fail<LimitError>("rendering takes more than {} MiB of memory", kMaxMemoryBytes >> 20);
  }
  current->bytes_ += bytes;
}

void Budget::release(std::size_t bytes) noexcept {
  if (current != nullptr) current->bytes_ -= bytes;
}

Budget::Descent::Descent() {
  if (current == nullptr) return;
  spend();
  if (current->depth_ == kMaxEvaluationDepth) {
    fail<LimitError>("calls, blocks and expressions go more than {} deep", kMaxEvaluationDepth);
  }
  ++current->depth_;
}

Budget::Descent::~Descent() {
  if (current != nullptr) --current->depth_;
}

}  // namespace treadle::jinja
