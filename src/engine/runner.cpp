#include "engine/runner.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/log.h"
#include "core/device.h"
#include "core/tensor_data.h"

namespace treadle {
namespace {

std::int64_t round_to_bucket(std::int64_t count, std::int64_t largest) {
  return count == 0 ? 0 : std::min<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(count)), largest);
}

}  // namespace

Runner::Runner(std::shared_ptr<const Model> model, const ModelConfig& config, const SchedulerLimits& limits,
               DType kv_type, Execution execution, const LayerDevices& devices, PlanObserver observer)
    : model_(std::move(model)),
      chunk_(limits.chunk),
      execution_(execution),
      compile_options_{.fuse = execution == Execution::fused, .arena = make_arena(), .fallback = devices.host},
      observer_(std::move(observer)),
      inputs_(limits, devices.layers),
      logits_(
          allocate(dense_layout(DType::f32, {chunk_, config.vocabulary}), *devices.layers.back(), MemoryUse::gradual)) {
  for (Device* device : devices.layers) {
    cache_.push_back(make_kv_pages(limits.pages, config.kv_heads, config.head_dim, kv_type, *device));
  }
}

std::span<const LogitRow> Runner::run(std::span<const Slice> step) {
  if (step.empty()) return {};
  const Bucket exact = inputs_.stage(step);
  if (execution_ == Execution::eager) {
    copy(forward(exact), slice(logits_, 0, 0, exact.rows));
  } else {
    Plan& plan = plan_for(exact);
    plan.program.run_into({}, {&plan.logits, 1});
  }
  return inputs_.rows();
}

void Runner::read_logits(std::int64_t row, std::span<float> logits) const {
  const TensorData& data = logits_.data();
  data.device->download({data.buffer.get(), row_offset(data.layout, row)}, std::as_writable_bytes(logits));
}

Tensor Runner::forward(const Bucket& bucket) const {
  Batch batch = inputs_.batch(bucket, cache_);
  return (*model_)(batch);
}

Runner::Plan& Runner::plan_for(const Bucket& exact) {
  const Bucket bucket{round_to_bucket(exact.tokens, chunk_), round_to_bucket(exact.rows, chunk_), exact.wants_all};
  if (const auto known = plans_.find(bucket); known != plans_.end()) return known->second;

  Program program([&](std::span<const Tensor>) { return std::vector{forward(bucket)}; }, {}, compile_options_);
  const std::string title = fmt::format("the plan for {} tokens and {} rows of logits", bucket.tokens, bucket.rows);
  if (log_enabled(LogLevel::debug)) log(LogLevel::debug, "{}:\n{}", title, program.describe());
  if (observer_) observer_(title, program);
  Plan plan{slice(logits_, 0, 0, bucket.rows), std::move(program)};
  return plans_.emplace(bucket, std::move(plan)).first->second;
}

}  // namespace treadle
