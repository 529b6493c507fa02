#include "compile/replay.h"

#include <utility>

namespace treadle {

Replay::Replay(std::shared_ptr<const Plan> plan, std::size_t slots)
    : plan_(std::move(plan)), slots_(slots), launches_(plan_->steps.size()) {
  std::size_t operands = 0;
  for (const Plan::Step& step : plan_->steps) operands += step.operands.size();
  operands_.resize(operands);
}

void Replay::bind(std::size_t slot, Address address) {
  Address& bound = slots_[slot];
  resolved_ = resolved_ && bound.buffer == address.buffer && bound.offset == address.offset;
  bound = address;
}

void Replay::resolve() {
  const auto address = [&](Place place) {
    return Address{slots_[place.slot].buffer, slots_[place.slot].offset + place.offset};
  };
  Address* next = operands_.data();
  Launch* launch = launches_.data();
  for (const Plan::Step& step : plan_->steps) {
    const std::span<const Address> operands(next, step.operands.size());
    for (const Place place : step.operands) *next++ = address(place);
    *launch++ = {step.kernel.get(), operands.first(step.spec.inputs.size()), operands.last(step.spec.outputs.size()),
                 step.live_rows ? address(*step.live_rows) : Address{}, address(step.scratch)};
  }
  resolved_ = true;
}

void Replay::run(Device& device) {
  if (!resolved_) resolve();
  for (const std::size_t slot : plan_->written_slots) slots_[slot].buffer->note_write();
  device.run(launches_);
}

}  // namespace treadle
