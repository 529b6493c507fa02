#include "models/adapter_terms.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/fail.h"

namespace treadle {
namespace {

using Factor = std::function<Tensor()>;

/// Sends the numbers of a matrix's rows, or of its columns, the way that the matrix itself goes.
Tensor order_of(const WeightSpec& spec, WeightSpec::Moves moves, std::int64_t count, bool in_gguf_order,
                Device& device) {
  const bool to_gguf = in_gguf_order && spec.to_gguf;
  if (spec.moves != moves || !(spec.from_hugging_face || to_gguf)) return {};
  const Shape line = moves == WeightSpec::Moves::rows ? Shape{count, 1} : Shape{1, count};
  Tensor numbers = reshape(arange(0, static_cast<double>(count), 1, DType::i32), line);
  if (spec.from_hugging_face) numbers = spec.from_hugging_face(numbers);
  if (to_gguf) numbers = spec.to_gguf(numbers);
  return to(contiguous(reshape(numbers, {-1})), device);
}

/// A factor that is being trained is worked out in every run, and any other once.
Factor placed(Factor factor, Device& device, bool is_live) {
  if (is_live) return [factor = std::move(factor), &device] { return to(factor(), device); };
  return [packed = pack(to(contiguous(factor()), device))] { return packed; };
}

}  // namespace

WeightChange::WeightChange(const Checkpoint& checkpoint, const StoredWeight& weight, bool in_gguf_order) {
  const Adapter* adapter = checkpoint.adapter();
  if (adapter == nullptr) return;
  is_live_ = adapter->is_trainable();
  in_gguf_order = in_gguf_order || checkpoint.gguf() != nullptr;
  for (const auto& [module, a, b, alpha, scale] : adapter->modules()) {
    if (module.weight != weight.spec.name) continue;
    const bool is_table = module.kind == ModuleKind::embedding;
    const Tensor left = is_table ? transpose(a) : b;
    const Tensor right = is_table ? transpose(b) : a;
    using enum WeightSpec::Moves;
    parts_.push_back({module.first_row, scale, left, right,
                      order_of(module.spec, rows, left.size(0), in_gguf_order, a.device()),
                      order_of(module.spec, columns, right.size(1), in_gguf_order, a.device())});
  }
}

Tensor WeightChange::Part::left_rows(std::int64_t from, std::int64_t to) const {
  const auto wanted = [&](const Tensor& all) { return slice(all, 0, from - first, to - first); };
  return row_order ? take_rows(left, wanted(row_order)) : wanted(left);
}

Tensor WeightChange::Part::ordered_right() const { return column_order ? index_select(right, 1, column_order) : right; }

AddedTerm WeightChange::of_product(std::int64_t first, std::int64_t count, Device& device,
                                   const Tensor& balance) const {
  const std::int64_t stop = first + count;
  const auto found =
      std::ranges::find_if(parts_, [&](const Part& each) { return each.first < stop && first < each.stop(); });
  if (found == parts_.end()) return {};
  const Part& part = *found;
  if (first < part.first || stop > part.stop()) {
    fail<UnsupportedError>("the rows from {} to {} of a joined weight are not those of one adapted module", first,
                           stop);
  }
  const Tensor divisors = balance ? to(balance, part.right.device()) : Tensor();
  const Factor down =
      placed([=] { return divisors ? part.ordered_right() / divisors : part.ordered_right(); }, device, is_live_);
  const Factor up = placed([=] { return part.left_rows(first, stop); }, device, is_live_);
  return [down, up, scale = part.scale](const Tensor& x) {
    const Tensor narrow = linear(x, down()) * scale;
    return linear(narrow, up());
  };
}

AddedTerm WeightChange::of_lookup(Device& device) const {
  if (is_empty()) return {};
  const Part& part = parts_.front();
  const Factor down = placed([=] { return part.left_rows(0, part.stop()); }, device, is_live_);
  const Factor up = placed([=] { return transpose(part.ordered_right()); }, device, is_live_);
  return [down, up, scale = part.scale](const Tensor& ids) {
    const Tensor narrow = take_rows(down(), ids) * scale;
    return linear(narrow, up());
  };
}

Tensor WeightChange::merged(const Tensor& rows, std::int64_t first) const {
  if (is_empty()) return rows;
  Device& device = rows.device();
  const Tensor sums = copy(rows, empty(rows.shape(), DType::f32, device));
  for (const Part& part : parts_) {
    const std::int64_t from = std::max(first, part.first);
    const std::int64_t stop = std::min(first + rows.size(0), part.stop());
    if (from >= stop) continue;
    const Tensor place = slice(sums, 0, from - first, stop - first);
    copy(place + matmul(to(part.left_rows(from, stop), device), to(part.ordered_right(), device)) * part.scale, place);
  }
  return sums;
}

}  // namespace treadle
