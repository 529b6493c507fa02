#include "core/live_rows.h"

#include <utility>

#include "core/apply.h"
#include "core/tensor_data.h"

namespace treadle {
namespace {

/// A count as it was at one time.
struct Origin {
  std::uint64_t buffer;
  std::int64_t offset;
  std::uint64_t version;

  bool operator==(const Origin&) const = default;
};

/// The deleter of a copy's buffer. The origin rides on that, since the buffer's own type belongs to its device.
struct Copied {
  std::shared_ptr<Buffer> memory;
  Origin origin;

  void operator()(Buffer* /*buffer*/) { memory = nullptr; }
};

Origin origin_of(const Tensor& count) {
  const TensorData& data = count.data();
  const Copied* copied = std::get_deleter<Copied>(data.buffer);
  return copied != nullptr ? copied->origin : Origin{data.buffer->id(), data.offset, data.buffer->version()};
}

}  // namespace

Tensor allocate_copy_of_count(const Tensor& count, Device& device) {
  TensorData data = empty(count.shape(), count.dtype(), device).data();
  data.buffer = std::shared_ptr<Buffer>(data.buffer.get(), Copied{data.buffer, origin_of(count)});
  return Tensor(std::move(data));
}

bool same_live_rows(const Tensor& a, const Tensor& b) {
  if (!a || !b) return !a && !b;
  return (a.data().buffer == b.data().buffer && a.data().offset == b.data().offset) || origin_of(a) == origin_of(b);
}

}  // namespace treadle
