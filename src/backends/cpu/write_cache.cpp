#include <optional>

#include "backends/cpu/panels.h"
#include "backends/cpu/places.h"
#include "backends/cpu/rope.h"
#include "compile/fused_ops.h"

namespace treadle::cpu_backend {
namespace {

/// Also RopeWriteCache.
class WriteCache final : public CpuKernel {
 public:
  WriteCache(const Context& context, const NodeSpec& spec)
      : CpuKernel(context),
        spec_(spec),
        keys_(context, spec.inputs[ops::WriteCache::kKeys]),
        values_(context, spec.inputs[ops::WriteCache::kValues]),
        key_pages_(*context.isa, spec.outputs[0].dtype, spec.outputs[0].shape),
        value_pages_(context, spec.outputs[1]) {
    if (const auto* fused = spec.op.as<ops::RopeWriteCache>()) {
      rotator_.emplace(context, fused->rope, keys_.layout(), spec.inputs[ops::RopeWriteCache::kTable]);
      turned_keys_ = scratch().add<float>(keys_.width() + rotator_->table_floats(), context.threads);
    }
  }

  void launch(const Launch& launch) const override {
    const Places places(spec_, launch);
    const std::int64_t tokens = places.tokens();
    for (std::int64_t token = 0; token < tokens; ++token) {
      places.require_token(token);
      const std::int64_t index = places.position(token) / kPageTokens;
      places.require_pages(places.sequence(token), index, index);
    }
    // Neighbouring tokens' keys share cache lines, so one thread writes a page's worth.
    const std::int64_t tasks = ceil_divide(tokens, kPageTokens);
    context().for_each_in_shares(tasks, context().threads, [&](std::int64_t task, int thread) {
      for (std::int64_t token = task * kPageTokens; token < std::min(tokens, (task + 1) * kPageTokens); ++token) {
        write(launch, places, token, thread);
      }
    });
  }

 private:
  /// A row of the keys after RoPE, or null if they do not turn.
  const float* turned_key(const Launch& launch, std::int64_t row, int thread) const {
    if (!rotator_) return nullptr;
    float* key = turned_keys_.in(launch, thread);
    const Turn turn = rotator_->turn_of(launch.inputs[ops::RopeWriteCache::kTable].host(), row, key + keys_.width());
    rotator_->rotate(turn, launch.inputs[ops::WriteCache::kKeys].host(), row, key);
    return key;
  }

  void write(const Launch& launch, const Places& places, std::int64_t token, int thread) const {
    const std::int64_t heads = keys_.layout().shape[1];
    const std::int64_t position = places.position(token);
    const std::int64_t page = places.page(places.sequence(token), position / kPageTokens);
    FloatPiece floats;
    BytePiece stored;
    for (std::int64_t head = 0; head < heads; ++head) {
      const float* turned = turned_key(launch, token * heads + head, thread);
      for (std::int64_t first = 0; first < keys_.width(); first += kPiece) {
        const Span from{token * heads + head, first, std::min(kPiece, keys_.width() - first)};
        const Span to{(page * heads + head) * kPageTokens + position % kPageTokens, first, from.count};
        const float* key = turned != nullptr
                               ? turned + first
                               : keys_.read(launch.inputs[ops::WriteCache::kKeys].host(), from, floats.data());
        value_pages_.encode(key, stored.data(), from.count);
        key_pages_.write_row(launch.outputs[0].host(), to, stored.data());
        const float* value = values_.read(launch.inputs[ops::WriteCache::kValues].host(), from, floats.data());
        value_pages_.write(launch.outputs[1].host(), to, value);
      }
    }
  }

  NodeSpec spec_;
  Rows keys_;
  Rows values_;
  Panels key_pages_;
  Rows value_pages_;
  std::optional<Rotator> rotator_;
  /// A key, then its cosines and sines.
  ScratchPlan::Part<float> turned_keys_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_write_cache(const Context& context, const NodeSpec& spec) {
  return std::make_unique<WriteCache>(context, spec);
}

}  // namespace treadle::cpu_backend
