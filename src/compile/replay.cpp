#include "compile/replay.h"

#include <algorithm>
#include <exception>
#include <map>
#include <utility>

namespace treadle {
namespace {

/// From one device to another.
using Route = std::pair<Device*, Device*>;

std::int64_t bytes_moved(const Plan::Step& transfer) { return extent_bytes(transfer.spec.outputs[0]); }

std::map<Route, std::int64_t> longest_transfers(const Plan& plan) {
  std::map<Route, std::int64_t> longest;
  for (const Plan::Step& step : plan.steps) {
    if (step.source == nullptr) continue;
    std::int64_t& bytes = longest[{step.source, step.device}];
    bytes = std::max(bytes, bytes_moved(step));
  }
  return longest;
}

}  // namespace

Replay::Replay(std::shared_ptr<const Plan> plan)
    : plan_(std::move(plan)), slots_(plan_->slots), buffer_ids_(plan_->slots), launches_(plan_->steps.size()) {
  std::map<Route, Channel*> channels;
  for (const auto& [route, bytes] : longest_transfers(*plan_)) {
    channels[route] = channels_.emplace_back(open_channel(*route.first, *route.second, bytes)).get();
  }

  std::size_t operands = 0;
  Launch* launch = launches_.data();
  for (const Plan::Step& step : plan_->steps) {
    operands += step.operands.size();
    if (step.source != nullptr) {
      segments_.push_back({step.device, {launch, 1}, channels.at({step.source, step.device}), bytes_moved(step)});
    } else if (segments_.empty() || segments_.back().channel != nullptr || segments_.back().device != step.device) {
      segments_.push_back({step.device, {launch, 1}});
    } else {
      segments_.back().launches = {segments_.back().launches.data(), launch + 1};
    }
    ++launch;
  }
  operands_.resize(operands);
}

void Replay::bind(std::size_t slot, Address address) {
  Address& bound = slots_[slot];
  is_resolved_ = is_resolved_ && buffer_ids_[slot] == address.buffer->id() && bound.offset == address.offset;
  buffer_ids_[slot] = address.buffer->id();
  bound = address;
}

void Replay::resolve() {
  for (Segment& segment : segments_) segment.recording = nullptr;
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
  for (Segment& segment : segments_) {
    if (segment.channel == nullptr) segment.recording = segment.device->record(segment.launches);
    is_recorded_ = is_recorded_ || segment.recording != nullptr;
  }
  is_resolved_ = true;
}

void Replay::Segment::start() const {
  if (channel != nullptr) return channel->copy(launches[0].inputs[0], launches[0].outputs[0], bytes);
  if (recording != nullptr) return recording->start();
  device->run(launches);
}

void Replay::run() {
  if (!is_resolved_) resolve();
  for (const std::size_t slot : plan_->written_slots) slots_[slot].buffer->note_write();

  std::exception_ptr error;
  std::size_t started = 0;
  try {
    for (; started < segments_.size(); ++started) segments_[started].start();
  } catch (...) {
    error = std::current_exception();
  }
  // Each is asked, or its fault would be left for the next run. A later error may only follow from an earlier one.
  while (started-- > 0) {
    try {
      if (segments_[started].recording != nullptr) segments_[started].recording->report_faults();
    } catch (...) {
      error = std::current_exception();
    }
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace treadle
