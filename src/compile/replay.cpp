#include "compile/replay.h"

#include <utility>

namespace treadle {

Replay::Replay(std::shared_ptr<const Plan> plan, std::size_t slots)
    : plan_(std::move(plan)), slots_(slots), buffer_ids_(slots), launches_(plan_->steps.size()) {
  std::size_t operands = 0;
  for (const Plan::Step& step : plan_->steps) operands += step.operands.size();
  operands_.resize(operands);
}

void Replay::bind(std::size_t slot, Address address) {
  Address& bound = slots_[slot];
  resolved_ = resolved_ && buffer_ids_[slot] == address.buffer->id() && bound.offset == address.offset;
  buffer_ids_[slot] = address.buffer->id();
  bound = address;
}

void Replay::resolve(Device& device) {
  recording_ = nullptr;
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
  recording_ = device.record(launches_);
  resolved_ = true;
}

void Replay::run(Device& device) {
  if (!resolved_) resolve(device);
  for (const std::size_t slot : plan_->written_slots) slots_[slot].buffer->note_write();
  if (recording_ == nullptr) return device.run(launches_);
  recording_->start();
  recording_->report_faults();
}

}  // namespace treadle
