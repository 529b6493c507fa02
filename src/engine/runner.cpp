#include "engine/runner.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/log.h"
#include "base/sizes.h"
#include "core/device.h"
#include "core/tensor_data.h"
#include "nn/batch.h"

namespace treadle {
namespace {

Tensor gradual_tensor(const Shape& shape, DType dtype, Device& device) {
  return allocate(dense_layout(dtype, shape), device, MemoryUse::gradual);
}

/// The place of a row in a contiguous matrix.
Address row_address(const Tensor& matrix, std::int64_t row) {
  const TensorData& data = matrix.data();
  return {data.buffer.get(), data.offset + row_offset(data.layout, row)};
}

std::int64_t round_to_bucket(std::int64_t count, std::int64_t largest) {
  return count == 0 ? 0 : std::min<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(count)), largest);
}

}  // namespace

Runner::Runner(std::shared_ptr<const Model> model, const ModelConfig& config, const SchedulerLimits& limits,
               DType kv_type, Execution execution, Device& device)
    : model_(std::move(model)),
      limits_(limits),
      execution_(execution),
      logits_(gradual_tensor({limits.chunk, config.vocabulary}, DType::f32, device)) {
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    cache_.push_back(make_kv_pages(limits.pages, config.kv_heads, config.head_dim, kv_type, device));
  }
  for (int input = 0; input < kPageTable; ++input) {
    const std::int64_t size = input == kTokenCount || input == kWantedCount ? 1 : limits.chunk;
    staged_[input].reserve(size);
    inputs_[input] = empty({size}, DType::i32, device);
  }
  inputs_[kPageTable] = gradual_tensor({limits.chunk, ceil_divide(limits.context, kPageTokens)}, DType::i32, device);
  rows_.reserve(limits.chunk);
}

std::span<const LogitRow> Runner::run(std::span<const Slice> step) {
  if (step.empty()) return {};
  const Bucket exact = stage(step);
  if (execution_ == Execution::eager) {
    copy(forward(exact), slice(logits_, 0, 0, exact.rows));
  } else {
    Plan& plan = plan_for(exact);
    plan.program.run_into({}, {&plan.logits, 1});
  }
  return rows_;
}

void Runner::read_logits(std::int64_t row, std::span<float> logits) const {
  logits_.device().download(row_address(logits_, row), std::as_writable_bytes(logits));
}

Runner::Bucket Runner::stage(std::span<const Slice> step) {
  for (std::vector<std::int32_t>& values : staged_) values.clear();
  rows_.clear();
  const auto put = [&](Input input, std::int64_t value) { staged_[input].push_back(static_cast<std::int32_t>(value)); };

  for (std::int64_t index = 0; index < std::ssize(step); ++index) {
    const auto& [sequence, start, stop] = step[index];
    logits_.device().upload(std::as_bytes(std::span(sequence->pages)), row_address(inputs_[kPageTable], index));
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
  for (int input = 0; input < kPageTable; ++input)
    write_bytes(inputs_[input], std::as_bytes(std::span(staged_[input])));
  return {count, std::ssize(rows_), std::ssize(rows_) == count};
}

Tensor Runner::forward(const Bucket& bucket) const {
  const auto first = [&](std::int64_t size, Input input, Input count) {
    const Tensor values = slice(inputs_[input], 0, 0, size);
    // The buckets of 0 and 1 are always full.
    return size > 1 ? with_live_rows(values, inputs_[count]) : values;
  };
  const auto all = [&](Input input) { return first(bucket.tokens, input, kTokenCount); };
  const auto wanted = [&](Input input) { return first(bucket.rows, input, kWantedCount); };

  WantedRows rows;
  if (!bucket.wants_all) {
    rows = {wanted(kWantedIndices), {wanted(kWantedPositions), wanted(kWantedSequences), inputs_[kPageTable]}};
  }
  Batch batch(all(kTokens), {all(kPositions), all(kSequences), inputs_[kPageTable]}, rows, cache_);
  return (*model_)(batch);
}

Runner::Plan& Runner::plan_for(const Bucket& exact) {
  const Bucket bucket{round_to_bucket(exact.tokens, limits_.chunk), round_to_bucket(exact.rows, limits_.chunk),
                      exact.wants_all};
  if (const auto known = plans_.find(bucket); known != plans_.end()) return known->second;

  Program program([&](std::span<const Tensor>) { return std::vector{forward(bucket)}; }, {},
                  {.fuse = execution_ == Execution::fused, .arena = arena_});
  if (log_enabled(LogLevel::debug)) {
    log(LogLevel::debug, "the plan for {} tokens and {} rows of logits:\n{}", bucket.tokens, bucket.rows,
        program.describe());
  }
  Plan plan{slice(logits_, 0, 0, bucket.rows), std::move(program)};
  return plans_.emplace(bucket, std::move(plan)).first->second;
}

}  // namespace treadle
