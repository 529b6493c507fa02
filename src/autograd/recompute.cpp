#include "autograd/recompute.h"

#include <algorithm>
#include <utility>

#include "core/apply.h"
#include "core/tensor_data.h"

namespace treadle {
namespace {

std::uint64_t buffer_id(const Tensor& value) { return value.data().buffer->id(); }

/// Whether no operand has changed since. A node that writes in place has changed one of its own inputs.
bool is_repeatable(const Record& record) {
  return versions_of(record.node.inputs) == record.input_versions &&
         versions_of(record.node.outputs) == record.output_versions;
}

}  // namespace

Recomputed::Recomputed(std::span<const Record> records) {
  if (records.empty()) return;
  segment_ = records.back().segment;
  if (records.front().segment == segment_) return;
  std::unordered_map<std::uint64_t, std::int64_t> made_in;
  for (const Record& record : records) {
    for (const Tensor& input : record.node.inputs) {
      const auto made = made_in.find(buffer_id(input));
      if (made != made_in.end() && made->second != record.segment) passed_on_.insert(made->first);
    }
    for (const Tensor& output : record.node.outputs) made_in.try_emplace(buffer_id(output), record.segment);
  }
}

void Recomputed::reach(std::span<const Record> records) {
  if (records.back().segment == segment_) return;
  segment_ = records.back().segment;
  copies_.clear();
  for (const Record& record : std::ranges::equal_range(records, segment_, {}, &Record::segment)) repeat(record);
}

void Recomputed::repeat(const Record& record) {
  const Node& node = record.node;
  const auto is_kept = [&](const Tensor& output) { return passed_on_.contains(buffer_id(output)); };
  if (!is_repeatable(record) || std::ranges::all_of(node.outputs, is_kept)) return;
  const std::vector<Tensor> results = apply_all(node.op, substituted(record).node.inputs);
  for (std::size_t index = 0; index < results.size(); ++index) {
    if (!is_kept(node.outputs[index])) copies_.emplace(buffer_id(node.outputs[index]), results[index].data().buffer);
  }
}

Record Recomputed::substituted(Record record) const {
  const auto substitute = [&](std::vector<Tensor>& values, Versions& versions) {
    for (std::size_t index = 0; index < values.size(); ++index) {
      const auto copy = copies_.find(buffer_id(values[index]));
      if (copy == copies_.end()) continue;
      TensorData data = values[index].data();
      data.buffer = copy->second;
      values[index] = Tensor(std::move(data));
      versions[index] = copy->second->version();
    }
  };
  substitute(record.node.inputs, record.input_versions);
  substitute(record.node.outputs, record.output_versions);
  return record;
}

}  // namespace treadle
