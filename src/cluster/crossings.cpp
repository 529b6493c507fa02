#include "cluster/crossings.h"

#include <algorithm>
#include <utility>

#include "core/tensor_data.h"
#include "formats/format.h"
#include "treadle/ops/data.h"

namespace treadle::cluster {

Crossings::Crossings(std::vector<Device*> devices, int rank, std::int64_t chunk)
    : devices_(std::move(devices)), rank_(rank), chunk_(chunk) {}

Batch::Carrier Crossings::carrier() {
  return [this, number = 0](const Tensor& rows, const Tensor& value) mutable {
    return !value || &value.device() == &rows.device() ? value : carry(number++, rows, value);
  };
}

Tensor Crossings::carry(int number, const Tensor& rows, const Tensor& value) {
  const auto rank_of = [&](const Tensor& x) { return std::ranges::find(devices_, &x.device()) - devices_.begin(); };
  const std::int64_t from = rank_of(value);
  const std::int64_t to = rank_of(rows);
  if (from > to || value.size(0) != rows.size(0) || value.count() == 0) {
    fail<UnsupportedError>("this model cannot be split over ranks: {} would have to go from rank {} to rank {}",
                           to_string(value), from, to);
  }
  const Layout layout = dense_layout(value.dtype(), value.shape());
  const std::int64_t bytes = stored_bytes(value.dtype(), value.count());

  std::shared_ptr<Buffer> buffer;
  if (from <= rank_ && rank_ <= to) {
    Crossing& known = crossing(number, bytes / value.size(0));
    known.goes_on = rank_ < to;
    buffer = known.buffer;
  }
  if (from == rank_) copy(value, Tensor({&own(), buffer, 0, layout}));
  if (to != rank_) buffer = rows.device().allocate(bytes, MemoryUse::whole);
  return Tensor({&rows.device(), buffer, 0, layout, value.data().live_rows ? rows.data().live_rows : Tensor()});
}

Crossings::Crossing& Crossings::crossing(int number, std::int64_t row_bytes) {
  if (!crossings_.contains(number)) {
    crossings_[number] = {own().allocate(chunk_ * row_bytes, MemoryUse::gradual), row_bytes};
  }
  Crossing& known = crossings_.at(number);
  if (known.row_bytes != row_bytes) {
    fail<UnsupportedError>("this model cannot be split over ranks: what passes between them changes its width");
  }
  return known;
}

void Crossings::read(Reader& message, std::int64_t tokens) {
  while (!message.is_done()) {
    const auto number = message.get<int>();
    const Crossing& known = crossing(number, message.get<std::int64_t>());
    own().upload(message.take(tokens, known.row_bytes), {known.buffer.get(), 0});
  }
}

void Crossings::write(Writer& message, std::int64_t tokens) const {
  for (const auto& [number, known] : crossings_) {
    if (!known.goes_on) continue;
    message.put(number).put(known.row_bytes);
    own().download({known.buffer.get(), 0}, message.extend(tokens * known.row_bytes));
  }
}

}  // namespace treadle::cluster
