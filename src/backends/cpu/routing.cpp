#include "backends/cpu/routing.h"

#include <numeric>

#include "backends/cpu/rows.h"
#include "ops/checks.h"

namespace treadle::cpu_backend {

Routing::Routing(ScratchPlan& scratch, const Layout& ids, const Shape& experts)
    : ids_(ids),
      experts_(ops::outer_axes(experts, 2).count()),
      bounds_(scratch.add<std::int64_t>(experts_ + 1)),
      slots_(scratch.add<std::int64_t>(ids.shape.count())),
      batches_(scratch.add<Batch>(most_batches())) {}

std::int64_t Routing::most_batches() const {
  return std::min(experts_, ids_.shape.count()) + ids_.shape.count() / kBatchSlots;
}

std::span<const Routing::Batch> Routing::sort(const Launch& launch) const {
  const std::int64_t count = live_count(launch, ids_.shape[0]) * ids_.shape[1];
  const auto id = [&](std::int64_t slot) { return index_at(ids_, launch.inputs[2].host(), slot); };
  std::int64_t* bounds = bounds_.in(launch);
  std::fill_n(bounds, experts_ + 1, 0);
  for (std::int64_t slot = 0; slot < count; ++slot) {
    ops::require_index("expert_linear", "expert", id(slot), experts_);
    ++bounds[id(slot)];
  }
  // Each bound moves from the end of its expert's slots to their start.
  std::partial_sum(bounds, bounds + experts_ + 1, bounds);
  for (std::int64_t slot = count - 1; slot >= 0; --slot) slots_.in(launch)[--bounds[id(slot)]] = slot;

  Batch* end = batches_.in(launch);
  for (std::int64_t expert = 0; expert < experts_; ++expert) {
    for (std::span<const std::int64_t> rest = slots_of(launch, expert); !rest.empty();) {
      const std::int64_t some = std::min<std::int64_t>(kBatchSlots, std::ssize(rest));
      *end++ = {expert, rest.first(some)};
      rest = rest.subspan(some);
    }
  }
  return {batches_.in(launch), end};
}

std::span<const std::int64_t> Routing::slots_of(const Launch& launch, std::int64_t expert) const {
  const std::int64_t* bounds = bounds_.in(launch);
  return {slots_.in(launch) + bounds[expert], slots_.in(launch) + bounds[expert + 1]};
}

}  // namespace treadle::cpu_backend
