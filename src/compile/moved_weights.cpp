#include "compile/moved_weights.h"

#include <map>
#include <mutex>
#include <utility>

#include "base/fail.h"
#include "core/device.h"
#include "core/graph.h"
#include "core/recorder.h"
#include "core/tensor_data.h"
#include "treadle/ops/data.h"

namespace treadle {

std::shared_ptr<Buffer> moved_weight(const Tensor& weight, Device& device) {
  if (Trace::current() != nullptr) fail<ValueError>("compile: weights cannot move while another function is traced");
  static std::mutex mutex;
  static auto* const copies = new std::map<std::pair<std::uint64_t, std::uint64_t>, std::weak_ptr<Buffer>>;
  const std::scoped_lock lock(mutex);
  const std::pair key(weight.data().buffer->id(), device.id());
  if (std::shared_ptr<Buffer> known = (*copies)[key].lock()) return known;

  std::erase_if(*copies, [](const auto& entry) { return entry.second.expired(); });
  const Recorder::Pause pause;
  std::shared_ptr<Buffer> moved = to(weight, device).data().buffer;
  (*copies)[key] = moved;
  return moved;
}

}  // namespace treadle
