#include "engine/runner.h"

#include <utility>

#include "base/log.h"
#include "core/device.h"
#include "core/tensor_data.h"
#include "engine/state_layout.h"

namespace treadle {

Runner::Runner(std::shared_ptr<const Model> model, const ModelConfig& config, const SchedulerLimits& limits,
               DType kv_type, Execution execution, const LayerDevices& devices, PlanObserver observer)
    : model_(std::move(model)),
      has_head_(&devices.head() == devices.layers.back()),
      states_(config.layer_states),
      context_(limits.context),
      chunk_(limits.chunk),
      execution_(execution),
      compile_options_{.fuse = execution == Execution::fused, .arena = make_arena(), .fallback = devices.host},
      observer_(std::move(observer)),
      inputs_(limits, devices.layers),
      logits_(allocate(dense_layout(DType::f32, {chunk_, has_head_ ? config.vocabulary : config.width}),
                       *devices.layers.back(), MemoryUse::gradual)) {
  const auto make_cache = [&](std::size_t layer, Device& device) {
    return make_layer_cache(states_[layer], limits.pages, kv_type, device);
  };
  const auto trace_steps = [&](std::span<const LayerCache> cache) {
    for (const Bucket& bucket : {Bucket{1, 1, true}, Bucket{chunk_, chunk_, true}}) {
      CachedBatch batch = inputs_.batch(bucket, states_, cache);
      model_->hidden_states(batch);
    }
  };
  cache_ = place_cache(devices, make_cache, execution == Execution::eager ? StepTracer() : trace_steps);
  if (limits.start_token) source_inputs_.emplace(limits.context, devices.layers);
}

StepId Runner::start(std::span<const Slice> step) {
  for (const Slice& part : step) {
    if (part.sequence->needs_encoding) encode(*part.sequence);
  }
  const Bucket exact = inputs_.stage(step);
  if (execution_ == Execution::eager) {
    copy(forward(exact), slice(logits_, 0, 0, exact.rows));
  } else {
    Plan& plan = plan_for(exact);
    plan.program.run_into({}, {&plan.logits, 1});
  }
  return ++last_step_;
}

void Runner::read_logits(std::int64_t row, std::span<float> logits) const {
  const TensorData& data = logits_.data();
  data.device->download({data.buffer.get(), row_offset(data.layout, row)}, std::as_writable_bytes(logits));
}

void Runner::copy_slot(PageId from, PageId to) {
  if (from == to) return;
  for (const LayerCache& layer : cache_.stored) {
    for (const Tensor& slots : layer.recurrent) copy(slice(slots, 0, from, from + 1), slice(slots, 0, to, to + 1));
  }
}

Tensor Runner::forward(const Bucket& bucket) const {
  CachedBatch batch = inputs_.batch(bucket, states_, cache_.traced);
  const Tensor hidden = model_->hidden_states(batch);
  return has_head_ ? model_->logits(hidden) : hidden;
}

Runner::Plan& Runner::plan_for(const Bucket& exact) {
  const Bucket bucket{round_to_bucket(exact.tokens, chunk_), round_to_bucket(exact.rows, chunk_), exact.wants_all};
  if (const auto known = plans_.find(bucket); known != plans_.end()) return known->second;

  const std::string title = fmt::format("the plan for {} tokens and {} rows of logits", bucket.tokens, bucket.rows);
  Plan plan{slice(logits_, 0, 0, bucket.rows), compile(title, [&] { return std::vector{forward(bucket)}; })};
  return plans_.emplace(bucket, std::move(plan)).first->second;
}

void Runner::encode(const Sequence& sequence) {
  const PackedText source{sequence.source};
  const std::int64_t exact = source_inputs_->stage({&source, 1}).tokens;
  inputs_.table(kSourcePool).set_row(0, sequence.pages[kSourcePool]);
  if (execution_ == Execution::eager) return store_source(exact);

  const std::int64_t tokens = round_to_bucket(exact, context_);
  if (!source_plans_.contains(tokens)) {
    const auto traced = [&] {
      store_source(tokens);
      return std::vector<Tensor>();
    };
    source_plans_.emplace(tokens, compile(fmt::format("the plan for a source of {} tokens", tokens), traced));
  }
  source_plans_.at(tokens).run_into({}, {});
}

void Runner::store_source(std::int64_t tokens) {
  PackedBatch batch = source_inputs_->batch({tokens, 1}, {});
  Tensor encoded = model_->encode(batch);
  for (std::int64_t layer = 0; layer < std::ssize(states_); ++layer) {
    if (!states_[layer].cross) continue;
    batch.enter(layer, encoded);
    const auto [keys, values] = model_->project_source(layer, encoded);
    const Packing& packing = batch.packing(layer);
    write_cache(cache_.traced[layer].source, keys, values,
                {packing.positions, packing.sequences, inputs_.table(kSourcePool).on(encoded.device())});
  }
}

Program Runner::compile(const std::string& title, const std::function<std::vector<Tensor>()>& function) const {
  Program program([&](std::span<const Tensor>) { return function(); }, {}, compile_options_);
  if (log_enabled(LogLevel::debug)) log(LogLevel::debug, "{}:\n{}", title, program.describe());
  if (observer_) observer_(title, program);
  return program;
}

}  // namespace treadle
