#include "engine/batcher.h"

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "base/fail.h"
#include "engine/roster.h"

namespace treadle {
namespace {

struct Request;

struct Choice {
  Request* request = nullptr;
  std::int64_t index = 0;
  /// From when it is first at the head of the queue until it has finished.
  std::unique_ptr<Generation> generation;
  bool has_reported = false;
};

struct Request {
  RequestId id = 0;
  GenerationRequest asked;
  std::vector<Choice> choices;
  std::int64_t unfinished = 0;
  /// Nothing until it has started.
  std::optional<std::int64_t> cached_tokens;
  std::shared_ptr<const std::vector<TokenReport>> prompt_report;
  std::exception_ptr error;
};

/// A step whose logits have not been taken yet.
struct Flight {
  struct Part {
    /// Null once it has been retired, and the slice's sequence is gone.
    Choice* choice = nullptr;
    Slice slice;
    std::int64_t rows = 0;
  };

  StepId step = 0;
  /// The slices that give rows.
  std::vector<Part> parts;
};

}  // namespace

/// `running_` and then `waiting_` list the unfinished choices in their order of arrival, so a paused one is the next to
/// go on, and no stream of later requests can keep an earlier one out.
class Batcher::State {
 public:
  State(Engine& engine, std::optional<Tokenizer> tokenizer, const BatcherOptions& options)
      : engine_(engine), tokenizer_(std::move(tokenizer)), options_(options), roster_(engine, options.busy_chunk) {
    if (options.busy_chunk < 1) fail<ValueError>("a busy chunk needs at least 1 token, not {}", options.busy_chunk);
  }

  void check(const GenerationRequest& request, std::int64_t choices) const {
    if (choices < 1 || choices > kMaxChoices) {
      fail<ValueError>("a request can have from 1 to {} choices, not {}", kMaxChoices, choices);
    }
    check_request(request, engine_.limits(), tokenizer_.has_value());
  }

  RequestId submit(GenerationRequest asked, std::int64_t choices) {
    check(asked, choices);
    const RequestId id = ++last_id_;
    Request& request = requests_[id] = {id, std::move(asked), std::vector<Choice>(choices), choices};
    try {
      for (std::int64_t index = 0; index < choices; ++index) {
        waiting_.push_back(&(request.choices[index] = {&request, index}));
      }
    } catch (...) {
      cancel(id);
      throw;
    }
    return id;
  }

  void cancel(RequestId id) {
    const auto found = requests_.find(id);
    if (found == requests_.end()) return;
    for (Choice& choice : found->second.choices) retire(choice);
    const auto own =
        std::ranges::equal_range(waiting_, id, {}, [](const Choice* choice) { return choice->request->id; });
    waiting_.erase(own.begin(), own.end());
    requests_.erase(found);
  }

  bool has_work() const { return !requests_.empty(); }

  std::int64_t prompt_progress(RequestId id) const {
    const Request& request = requests_.at(id);
    const Generation* first = request.choices.front().generation.get();
    if (first == nullptr) return 0;
    const std::int64_t whole = std::ssize(request.asked.prompt);
    return first->tokens().empty() ? std::min(first->sequence().computed, whole) : whole;
  }

  std::vector<BatchEvent> step() {
    admit();
    close_ended();
    std::vector<Slice> slices = roster_.plan();
    for (; std::ssize(running_) > roster_.size(); running_.pop_back()) {
      waiting_.push_front(running_.back());
      ++totals_.pauses;
    }
    if (options_.speculate) add_guesses(slices);
    if (!slices.empty()) launch(slices);
    if (!flights_.empty() && (slices.empty() || last_step_ - flights_.front().step + 1 >= engine_.depth())) {
      land(flights_.front());
      flights_.pop_front();
    }
    close_ended();
    return std::exchange(events_, {});
  }

  BatcherStatistics statistics() const {
    BatcherStatistics now = totals_;
    now.running = std::ssize(running_);
    now.waiting = std::ssize(waiting_);
    for (const Pool pool : kPools) {
      const PageManager& pages = engine_.scheduler().pages(pool);
      now.total_pages += pages.total();
      now.held_pages += pages.total() - pages.available();
      now.cached_pages += pages.idle();
    }
    return now;
  }

 private:
  void admit() {
    while (!waiting_.empty() && !roster_.is_full()) {
      Choice& choice = *waiting_.front();
      try {
        if (!choice.request->error && !start(choice)) return;
      } catch (const std::exception&) {
        fail_request(*choice.request);
      }
      waiting_.pop_front();
    }
  }

  /// Starts or resumes a choice, unless it has to wait.
  bool start(Choice& choice) {
    Request& request = *choice.request;
    // The first choice scores the prompt for all.
    if (request.asked.score_prompt && choice.index > 0 && !request.prompt_report) return false;
    if (!choice.generation) {
      GenerationRequest own = request.asked;
      own.sampling.choice += choice.index;
      own.score_prompt = own.score_prompt && choice.index == 0;
      choice.generation = std::make_unique<Generation>(engine_.scheduler(), std::move(own), tokenizer_);
    }

    const bool is_empty = choice.generation->finish_reason().has_value();
    const bool reuse_prefix = request.asked.reuse_prefix || request.cached_tokens;
    const std::optional<std::int64_t> cached =
        is_empty ? 0 : roster_.admit(choice.generation->sequence(), reuse_prefix);
    if (!cached) return false;
    if (!request.cached_tokens) {
      request.cached_tokens = cached;
      totals_.prompt_tokens += std::ssize(request.asked.prompt);
      totals_.cached_tokens += *cached;
      events_.push_back({.request = request.id, .started = true});
    }
    is_empty ? report(choice, 0, {}) : running_.push_back(&choice);
    return true;
  }

  /// Only in a step that reads no prompt: any other is bound by arithmetic, so even a right guess saves nothing.
  void add_guesses(std::vector<Slice>& slices) {
    const auto decodes = [](const Slice& slice) { return slice.start + 1 == std::ssize(slice.sequence->tokens); };
    if (!std::ranges::all_of(slices, decodes)) return;
    std::int64_t room = std::min(engine_.limits().chunk, options_.busy_chunk) - std::ssize(slices);
    for (Slice& slice : slices) {
      Sequence& sequence = *slice.sequence;
      choice_of(slice).generation->guess(room, std::ssize(slices));
      slice.stop = engine_.scheduler().reserve(sequence, std::ssize(sequence.tokens));
      room -= slice.stop - slice.start - 1;
      totals_.guessed_tokens += slice.stop - slice.start - 1;
    }
  }

  void launch(std::span<const Slice> slices) {
    ++totals_.steps;
    try {
      last_step_ = engine_.start(slices);
    } catch (const std::exception&) {
      for (const Slice& slice : slices) fail_request(*choice_of(slice).request);
      return;
    }
    Flight flight{last_step_};
    for (const Slice& slice : slices) {
      if (slice.rows() == 0) {
        attempt(&choice_of(slice), [&] { roster_.publish(slice); });
      } else {
        roster_.hold(slice);
        flight.parts.push_back({&choice_of(slice), slice, slice.rows()});
      }
    }
    if (!flight.parts.empty()) flights_.push_back(std::move(flight));
  }

  void land(const Flight& flight) {
    std::span<const LogitRow> rows;
    try {
      rows = engine_.finish(flight.step);
    } catch (const std::exception&) {
      for (const Flight::Part& part : flight.parts) {
        if (part.choice != nullptr) fail_request(*part.choice->request);
      }
      return;
    }
    std::int64_t row = 0;
    for (const Flight::Part& part : flight.parts) {
      attempt(part.choice, [&] { take_rows(*part.choice, part.slice, rows.first(row + part.rows), row); });
      row += part.rows;
    }
  }

  /// Does something for a choice that is still going on. If that throws, its request fails.
  template <class Action>
  void attempt(const Choice* choice, const Action& action) {
    if (choice == nullptr || choice->request->error) return;
    try {
      action();
    } catch (const std::exception&) {
      fail_request(*choice->request);
    }
  }

  void take_rows(Choice& choice, const Slice& slice, std::span<const LogitRow> rows, std::int64_t row) {
    Generation& generation = *choice.generation;
    const std::int64_t before = std::ssize(generation.tokens());
    std::string text;
    for (; row < std::ssize(rows) && generation.wants(rows[row]); ++row)
      text += generation.accept(finite_logits(row, slice));
    roster_.publish(slice);
    report(choice, before, std::move(text));
  }

  std::span<float> finite_logits(std::int64_t row, const Slice& slice) {
    try {
      return engine_.logits(row);
    } catch (const Error&) {
      roster_.distrust(*slice.sequence);
      throw;
    }
  }

  /// Tells of the tokens from `first` on, and of the finish.
  void report(Choice& choice, std::int64_t first, std::string text) {
    Request& request = *choice.request;
    const Generation& generation = *choice.generation;
    const std::int64_t generated = std::ssize(generation.tokens());
    if (generated == first && !generation.finish_reason()) return;
    totals_.generated_tokens += generated - first;
    totals_.accepted_guesses += std::max<std::int64_t>(generated - first - 1, 0);

    if (request.asked.score_prompt && !request.prompt_report) {
      request.prompt_report = std::make_shared<const std::vector<TokenReport>>(
          report_tokens(std::span(request.asked.prompt).subspan(1), 0, generation.prompt_scores(), tokenizer_));
    }
    BatchEvent& event = events_.emplace_back(BatchEvent{
        .request = request.id,
        .choice = choice.index,
        .prompt = std::exchange(choice.has_reported, true) ? nullptr : request.prompt_report,
        .tokens = report_tokens(generation.tokens(), first, generation.scores(), tokenizer_),
        .text = std::move(text),
    });
    if (!generation.finish_reason()) return;
    event.finish = {*generation.finish_reason(), generation.stop_string(), generated, std::ssize(request.asked.prompt),
                    *request.cached_tokens};
    event.is_last = --request.unfinished == 0;
    if (event.is_last) ended_.push_back(request.id);
    retire(choice);
  }

  Choice& choice_of(const Slice& slice) const {
    return **std::ranges::find(running_, slice.sequence,
                               [](Choice* choice) { return &choice->generation->sequence(); });
  }

  void retire(Choice& choice) {
    if (!choice.generation) return;
    roster_.remove(choice.generation->sequence());
    std::erase(running_, &choice);
    for (Flight& flight : flights_) {
      for (Flight::Part& part : flight.parts) {
        if (part.choice == &choice) part.choice = nullptr;
      }
    }
    choice.generation.reset();
  }

  /// With the exception that is being handled. Its choices stay until close_ended(), since a step may refer to them.
  void fail_request(Request& request) {
    if (request.error) return;
    request.error = std::current_exception();
    events_.push_back({.request = request.id, .error = request.error, .is_last = true});
    ended_.push_back(request.id);
  }

  void close_ended() {
    for (const RequestId id : std::exchange(ended_, {})) cancel(id);
  }

  Engine& engine_;
  const std::optional<Tokenizer> tokenizer_;
  BatcherOptions options_;
  Roster roster_;
  std::map<RequestId, Request> requests_;
  std::vector<Choice*> running_;
  std::deque<Choice*> waiting_;
  /// Oldest first.
  std::deque<Flight> flights_;
  StepId last_step_ = 0;
  RequestId last_id_ = 0;
  BatcherStatistics totals_;

  /// Of the step at hand.
  std::vector<BatchEvent> events_;
  std::vector<RequestId> ended_;
};

Batcher::Batcher(Engine& engine, std::optional<Tokenizer> tokenizer, const BatcherOptions& options)
    : state_(std::make_unique<State>(engine, std::move(tokenizer), options)) {}

Batcher::~Batcher() = default;

void Batcher::check(const GenerationRequest& request, std::int64_t choices) const { state_->check(request, choices); }

RequestId Batcher::submit(GenerationRequest request, std::int64_t choices) {
  return state_->submit(std::move(request), choices);
}

void Batcher::cancel(RequestId request) { state_->cancel(request); }

bool Batcher::has_work() const { return state_->has_work(); }

std::int64_t Batcher::prompt_progress(RequestId request) const { return state_->prompt_progress(request); }

std::vector<BatchEvent> Batcher::step() { return state_->step(); }

BatcherStatistics Batcher::statistics() const { return state_->statistics(); }

}  // namespace treadle
