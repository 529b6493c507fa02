#include "engine/step_inputs.h"

#include <algorithm>
#include <utility>

#include "base/sizes.h"
#include "core/device.h"
#include "core/tensor_data.h"
#include "treadle/ops/shape.h"

namespace treadle {

StepInputs::StepInputs(const SchedulerLimits& limits, std::span<Device* const> devices) {
  const auto size_of = [&](int input) { return input == kTokenCount || input == kWantedCount ? 1 : limits.chunk; };
  const Layout page_table = dense_layout(DType::i32, {limits.chunk, ceil_divide(limits.context, kPageTokens)});
  for (Device* device : devices) {
    if (copy_on(*device) != nullptr) continue;
    Copy& inputs = copies_.emplace_back();
    for (int input = 0; input < kPageTable; ++input) inputs[input] = empty({size_of(input)}, DType::i32, *device);
    inputs[kPageTable] = allocate(page_table, *device, MemoryUse::gradual);
  }
  for (int input = 0; input < kPageTable; ++input) staged_[input].reserve(size_of(input));
  rows_.reserve(limits.chunk);
}

const StepInputs::Copy* StepInputs::copy_on(const Device& device) const {
  const auto is_there = [&](const Copy& inputs) { return &inputs[kTokens].device() == &device; };
  const auto found = std::ranges::find_if(copies_, is_there);
  return found != copies_.end() ? &*found : nullptr;
}

Bucket StepInputs::stage(std::span<const Slice> step) {
  for (std::vector<std::int32_t>& values : staged_) values.clear();
  rows_.clear();
  const auto put = [&](Input input, std::int64_t value) { staged_[input].push_back(static_cast<std::int32_t>(value)); };

  for (std::int64_t index = 0; index < std::ssize(step); ++index) {
    const auto& [sequence, start, stop] = step[index];
    for (const Copy& inputs : copies_) {
      const TensorData& table = inputs[kPageTable].data();
      table.device->upload(std::as_bytes(std::span(sequence->pages)),
                           {table.buffer.get(), row_offset(table.layout, index)});
    }
    for (std::int64_t position = start; position < stop; ++position) {
      if (position >= sequence->first_wanted) {
        rows_.push_back({sequence, position});
        put(kWantedIndices, std::ssize(staged_[kTokens]));
        put(kWantedPositions, position);
        put(kWantedSequences, index);
      }
      put(kTokens, sequence->tokens[position]);
      put(kPositions, position);
      put(kSequences, index);
    }
  }
  const std::int64_t count = std::ssize(staged_[kTokens]);
  put(kTokenCount, count);
  put(kWantedCount, std::ssize(rows_));
  for (const Copy& inputs : copies_) {
    for (int input = 0; input < kPageTable; ++input) {
      write_bytes(inputs[input], std::as_bytes(std::span(staged_[input])));
    }
  }
  return {count, std::ssize(rows_), std::ssize(rows_) == count};
}

Batch StepInputs::batch(const Bucket& bucket, std::span<const KvPages> cache) const {
  Tensor tokens;
  std::vector<LayerInputs> layers;
  for (const KvPages& pages : cache) {
    const Copy& inputs = *copy_on(pages.keys.device());
    const auto first = [&](std::int64_t size, Input input, Input count) {
      const Tensor values = slice(inputs[input], 0, 0, size);
      // The buckets of 0 and 1 are always full.
      return size > 1 ? with_live_rows(values, inputs[count]) : values;
    };
    const auto all = [&](Input input) { return first(bucket.tokens, input, kTokenCount); };
    const auto wanted = [&](Input input) { return first(bucket.rows, input, kWantedCount); };

    WantedRows rows;
    if (!bucket.wants_all) {
      rows = {wanted(kWantedIndices), {wanted(kWantedPositions), wanted(kWantedSequences), inputs[kPageTable]}};
    }
    if (!tokens) tokens = all(kTokens);
    layers.push_back({{all(kPositions), all(kSequences), inputs[kPageTable]}, rows, pages});
  }
  return {tokens, std::move(layers)};
}

}  // namespace treadle
