#include "train/loop.h"

#include <chrono>
#include <cmath>
#include <exception>
#include <utility>

#include "base/log.h"
#include "base/sizes.h"

namespace treadle::train {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kSaveInterval = std::chrono::minutes(1);

class Stopped : public std::exception {};

void append_passages(const Example& example, std::vector<const Passage*>& passages) {
  for (const Passage& passage : example) passages.push_back(&passage);
}

struct Loop {
  const FinetuneOptions& options;
  const Data& data;
  Schedule& schedule;
  Learner& learner;
  const RunFolder& folder;
  Observer& observer;
  SavedRun run;
  Clock::time_point last_saved = Clock::now();

  void to_the_end() {
    validate_if_due();
    while (run.steps_done() < run.steps) {
      step();
      validate_if_due();
      const bool is_due =
          options.save_every ? run.steps_done() % *options.save_every == 0 : Clock::now() - last_saved >= kSaveInterval;
      if (is_due && run.steps_done() < run.steps) save();
    }
  }

  void step() {
    StepReport report{.step = run.steps_done() + 1, .steps = run.steps};
    std::vector<const Passage*> passages;
    for (const std::int64_t index : schedule.batch(run.steps_done())) append_passages(data.training[index], passages);
    for (const Passage* passage : passages) {
      report.tokens += std::ssize(passage->tokens) - 1;
      report.learned_tokens += passage->learned_count();
    }
    const Clock::time_point start = Clock::now();
    const auto rate = static_cast<float>(schedule.learning_rate(run.steps_done()));
    const StepResult result = learner.step(passages, rate);
    report.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    report.row = {.loss = result.loss, .learning_rate = rate, .gradient_norm = result.gradient_norm};
    run.log.push_back(report.row);
    observer.stepped(report);
  }

  void validate_if_due() {
    const std::int64_t interval = options.validate_every.value_or(ceil_divide(run.steps, 10));
    const bool is_due = run.steps_done() % interval == 0 || run.steps_done() == run.steps;
    float& loss = run.log.back().validation_loss;
    if (data.validation.empty() || !is_due || !std::isnan(loss)) return;
    std::vector<const Passage*> passages;
    for (const Example& example : data.validation) append_passages(example, passages);
    loss = learner.loss(passages);
    observer.validated(run.steps_done(), loss);
  }

  void save() {
    folder.save(run);
    observer.saved(run.log);
    last_saved = Clock::now();
  }
};

}  // namespace

void stop_if_wanted(Observer& observer) {
  if (observer.wants_to_stop()) throw Stopped();
}

bool run_steps(SavedRun run, const Data& data, Schedule& schedule, Learner& learner, const RunFolder& folder,
               const FinetuneOptions& options, Observer& observer) {
  Loop loop{options, data, schedule, learner, folder, observer, std::move(run)};
  try {
    loop.to_the_end();
  } catch (const Stopped&) {
    loop.save();
    return false;
  }
  try {
    loop.save();
  } catch (const FileError& error) {
    // The adapter needs a third of the room.
    log(LogLevel::warning, "{}", error.what());
  }
  return true;
}

}  // namespace treadle::train
