#include "api/shared_batcher.h"

#include <utility>

#include "base/heartbeat.h"

namespace treadle::api {

SharedBatcher::SharedBatcher(const Checkpoint& checkpoint, const Devices& devices, const EngineOptions& options,
                             const std::optional<Tokenizer>& tokenizer)
    : engine_(checkpoint, devices, options), batcher_(engine_, tokenizer) {}

void SharedBatcher::update_requests() {
  std::erase_if(submitted_, [&](const auto& entry) {
    if (entry.second->is_abandoned) batcher_.cancel(entry.first);
    return entry.second->is_abandoned;
  });
  for (; !arrivals_.empty(); arrivals_.pop_front()) {
    const std::shared_ptr<Mailbox>& mailbox = arrivals_.front();
    if (!mailbox->is_abandoned) submitted_.emplace(batcher_.submit(mailbox->request), mailbox);
    mailbox->request = {};
  }
}

void SharedBatcher::step(std::unique_lock<std::mutex>& lock) {
  update_requests();
  is_stepping_ = true;
  lock.unlock();
  std::vector<BatchEvent> events;
  std::exception_ptr error;
  try {
    events = batcher_.step();
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  is_stepping_ = false;
  step_ended_.notify_all();
  if (error) std::rethrow_exception(error);

  for (BatchEvent& event : events) {
    const auto entry = submitted_.find(event.request);
    // After a step that threw, there can be events of a request that has gone since.
    if (entry == submitted_.end() || event.started) continue;
    if (entry->second->events.emplace_back(std::move(event)).is_last) submitted_.erase(entry);
  }
  for (const auto& [id, mailbox] : submitted_) mailbox->read = batcher_.prompt_progress(id);
}

SharedBatcher::Ticket::Ticket(SharedBatcher& shared, GenerationRequest request)
    : shared_(shared), mailbox_(std::make_shared<Mailbox>(Mailbox{std::move(request)})) {
  shared.batcher_.check(mailbox_->request);
}

SharedBatcher::Ticket::~Ticket() {
  const std::scoped_lock lock(shared_.mutex_);
  mailbox_->is_abandoned = true;
}

SharedBatcher::News SharedBatcher::Ticket::poll() {
  std::unique_lock lock(shared_.mutex_);
  if (!std::exchange(has_arrived_, true)) shared_.arrivals_.push_back(mailbox_);
  std::deque<BatchEvent>& events = mailbox_->events;
  const auto can_go_on = [&] { return !events.empty() || !shared_.is_stepping_; };
  if (shared_.step_ended_.wait_for(lock, kHeartbeatInterval, can_go_on) && events.empty()) shared_.step(lock);

  if (events.empty()) return {.read = mailbox_->read};
  News news{std::move(events.front()), mailbox_->read};
  events.pop_front();
  return news;
}

}  // namespace treadle::api
