// An element becomes an entry: an unsigned integer with a key that has its order, above its 32-bit index. No two
// entries are equal, so every way of sorting them is stable.

#include "ops/sort.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <type_traits>

#include "backends/cpu/folds.h"
#include "backends/cpu/row_values.h"

namespace treadle::cpu_backend {
namespace {

__extension__ using WideEntry = unsigned __int128;

constexpr int kIndexBits = 32;

std::uint32_t key_of(float value) {
  // Adding 0 makes the two zeros one.
  const auto bits = std::bit_cast<std::uint32_t>(value + 0.0F);
  return std::isnan(value) ? ~0U : bits ^ ((0U - (bits >> 31)) | 1U << 31);
}

std::uint64_t key_of(std::int64_t value) { return static_cast<std::uint64_t>(value) ^ std::uint64_t{1} << 63; }

/// Sorts entries that are in the order of their indices, a byte of the key at a time. Returns where they end up.
template <int kKeyBytes, class Entry>
const Entry* radix_sort(Entry* entries, Entry* spare, std::int64_t count) {
  const auto digit = [](Entry entry, int byte) { return static_cast<std::uint8_t>(entry >> (kIndexBits + 8 * byte)); };
  for (int byte = 0; byte < kKeyBytes; ++byte) {
    std::array<std::int32_t, 256> starts{};
    for (std::int64_t i = 0; i < count; ++i) ++starts[digit(entries[i], byte)];
    if (starts[digit(entries[0], byte)] == count) continue;
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0);
    for (std::int64_t i = 0; i < count; ++i) spare[starts[digit(entries[i], byte)]++] = entries[i];
    std::swap(entries, spare);
  }
  return entries;
}

/// The `count` least of the entries that it is given, in room for twice as many. A few are kept in order. Of more,
/// the worse half is dropped whenever the room is full.
template <class Entry>
class Leaders {
 public:
  Leaders(Entry* room, std::int64_t count) : entries_(room), count_(count) {}

  bool admits(Entry entry) const { return entry < bar_; }

  void add(Entry entry) {
    std::int64_t at = held_++;
    for (; keeps_order() && at > 0 && entry < entries_[at - 1]; --at) entries_[at] = entries_[at - 1];
    entries_[at] = entry;
    if (held_ < (keeps_order() ? count_ : 2 * count_)) return;
    if (!keeps_order()) std::nth_element(entries_, entries_ + count_ - 1, entries_ + held_);
    held_ = count_;
    bar_ = entries_[count_ - 1];
  }

  const Entry* sorted() {
    if (!keeps_order()) std::sort(entries_, entries_ + held_);
    return entries_;
  }

 private:
  bool keeps_order() const { return count_ <= 64; }

  Entry* entries_;
  std::int64_t count_;
  std::int64_t held_ = 0;
  Entry bar_ = ~Entry{0};
};

template <std::size_t kBytes>
void pick_stored(const std::byte* row, std::int64_t step, const std::int32_t* indices, std::byte* out,
                 std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) std::memcpy(out + i * kBytes, row + indices[i] * step * kBytes, kBytes);
}

/// `Value` is float or std::int64_t.
template <class Value>
class Sort final : public CpuKernel {
 public:
  Sort(const Context& context, const NodeSpec& spec, const FoldLoops<Value>& loops)
      : CpuKernel(context),
        op_(*spec.op.as<ops::Sort>()),
        loops_(loops),
        input_(context, spec.inputs[0]),
        selects_(op_.order == Order::descending && 8 * op_.count <= input_.width()),
        room_(selects_ ? 2 * op_.count : 2 * input_.width()),
        entries_(scratch().template add<Entry>(room_, context.threads)) {}

  void launch(const Launch& launch) const override {
    const Layout& layout = input_.layout();
    const std::int64_t bytes = block_bytes(layout.dtype);
    const auto pick = bytes == 1   ? pick_stored<1>
                      : bytes == 2 ? pick_stored<2>
                      : bytes == 4 ? pick_stored<4>
                                   : pick_stored<8>;
    const std::byte* input = launch.inputs[0].host();
    for_each_row(context(), live_rows(launch, layout), 8 * input_.width(), [&](std::int64_t row, int thread) {
      Entry* room = entries_.in(launch, thread);
      const Entry* sorted = selects_ ? select_largest(input, row, room) : sort_all(input, row, room);
      std::int32_t* indices = reinterpret_cast<std::int32_t*>(launch.outputs[1].host()) + row * op_.count;
      for (std::int64_t i = 0; i < op_.count; ++i) indices[i] = static_cast<std::int32_t>(sorted[i]);
      pick(input + row_offset(layout, row), column_stride(layout), indices,
           launch.outputs[0].host() + row * op_.count * bytes, op_.count);
    });
  }

 private:
  using Entry = std::conditional_t<std::is_same_v<Value, float>, std::uint64_t, WideEntry>;

  static Entry entry_of(Value value, std::int64_t index, Order order) {
    const auto key = key_of(value);
    return Entry{order == Order::ascending ? key : ~key} << kIndexBits | static_cast<std::uint32_t>(index);
  }

  /// Calls visit(values, first, count) for each piece of a row.
  template <class Visit>
  void read_row(const std::byte* input, std::int64_t row, std::int64_t piece, const Visit& visit) const {
    std::array<Value, kPiece> buffer;
    for (std::int64_t first = 0; first < input_.width(); first += piece) {
      const Span span{row, first, std::min(piece, input_.width() - first)};
      visit(read_values(input_, input, span, buffer.data()), first, span.count);
    }
  }

  const Entry* sort_all(const std::byte* input, std::int64_t row, Entry* entries) const {
    constexpr std::int64_t kShortestForRadix = 16 * sizeof(Value);
    read_row(input, row, kPiece, [&](const Value* x, std::int64_t first, std::int64_t count) {
      for (std::int64_t i = 0; i < count; ++i) entries[first + i] = entry_of(x[i], first + i, op_.order);
    });
    const std::int64_t count = input_.width();
    if (count >= kShortestForRadix) return radix_sort<sizeof(Value)>(entries, entries + count, count);
    std::sort(entries, entries + count);
    return entries;
  }

  /// Keeps the entries that pass a rising bar, so that most pieces are dismissed by their largest element.
  const Entry* select_largest(const std::byte* input, std::int64_t row, Entry* room) const {
    Leaders<Entry> leaders(room, op_.count);
    read_row(input, row, 64, [&](const Value* x, std::int64_t first, std::int64_t count) {
      if (!leaders.admits(entry_of(loops_.fold(Fold::max, x, count), first, Order::descending))) return;
      for (std::int64_t i = 0; i < count; ++i) {
        const Entry entry = entry_of(x[i], first + i, Order::descending);
        if (leaders.admits(entry)) leaders.add(entry);
      }
    });
    return leaders.sorted();
  }

  ops::Sort op_;
  FoldLoops<Value> loops_;
  Rows input_;
  bool selects_;
  std::int64_t room_;
  ScratchPlan::Part<Entry> entries_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_sort(const Context& context, const NodeSpec& spec) {
  if (is_integer(spec.inputs[0].dtype)) return std::make_unique<Sort<std::int64_t>>(context, spec, kIntegerFolds);
  return std::make_unique<Sort<float>>(context, spec, context.isa->reduce->floats);
}

}  // namespace treadle::cpu_backend
