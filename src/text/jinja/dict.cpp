#include "text/jinja/dict.h"

#include <algorithm>

#include "text/jinja/operators.h"

namespace treadle::jinja {
namespace {

/// Equal values hash alike, as 1, 1.0 and true do.
std::size_t hash(const Value& value) {
  if (value.is_string()) {
    Budget::spend_on_bytes(value.as_text().size());
    return std::hash<std::string_view>()(value.as_text().view());
  }
  if (value.is_number()) return std::hash<double>()(value.as_real());
  std::size_t combined = 0;
  if (value.is(Kind::tuple)) {
    for (const Value& item : value.items()) combined = (combined * 31) + hash(item);
  }
  return combined;
}

}  // namespace

bool is_hashable(const Value& value) {
  Budget::spend();
  if (value.is(Kind::tuple)) return std::all_of(value.items().begin(), value.items().end(), is_hashable);
  return !value.is(Kind::list) && !value.is(Kind::dict) && !value.is(Kind::dict_keys) && !value.is(Kind::dict_items);
}

std::size_t Dict::slot_of(const Value& key) const {
  if (!is_hashable(key)) key.fail_expecting("a string, a number or a tuple of those as a key");
  if (slots_.empty()) return 0;
  std::size_t slot = hash(key) % slots_.size();
  while (slots_[slot] != kVacant && !equal(entries_[slots_[slot]].key, key)) slot = (slot + 1) % slots_.size();
  return slot;
}

const Value* Dict::find(const Value& key) const {
  const std::size_t slot = slot_of(key);
  return slots_.empty() || slots_[slot] == kVacant ? nullptr : &entries_[slots_[slot]].value;
}

void Dict::set(Value key, Value value) {
  if (2 * entries_.size() >= slots_.size()) {
    slots_.assign(std::max<std::size_t>(8, 2 * slots_.size()), kVacant);
    for (std::uint32_t index = 0; index < entries_.size(); ++index) slots_[slot_of(entries_[index].key)] = index;
  }
  std::uint32_t& index = slots_[slot_of(key)];
  if (index != kVacant) {
    entries_[index].value = std::move(value);
    return;
  }
  check_item_count(entries_.size() + 1);
  entries_.push_back({std::move(key), std::move(value)});
  index = static_cast<std::uint32_t>(entries_.size() - 1);
}

Items Dict::pairs() const {
  Items result;
  for (const auto& [key, value] : entries_) result.push_back(Value::sequence({key, value}, Kind::tuple));
  return result;
}

}  // namespace treadle::jinja
