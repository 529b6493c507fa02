#include "text/stream/reply_parser.h"

#include <optional>
#include <random>
#include <utility>

#include "text/stream/call_reader.h"
#include "text/stream/markers.h"
#include "text/tokenizer/utf8.h"

namespace treadle {
namespace {

using namespace reply;

/// Passes text on, but holds back the white space at its end, which may turn out to belong to a marker.
class SpaceHolder {
 public:
  explicit SpaceHolder(bool has_text) : has_text_(has_text) {}

  void write(std::string_view text, std::string& out, bool trim_start) {
    std::string_view body = take_first(text, trim_end(text).size());
    if (!body.empty()) {
      if (trim_start && !has_text_) {
        drop();
        take_space(body);
      }
      flush(out);
      out += body;
      has_text_ = true;
    }
    space_ += text;
  }

  void flush(std::string& out) { out += std::exchange(space_, {}); }
  void drop() { space_.clear(); }

 private:
  std::string space_;
  bool has_text_;
};

}  // namespace

class ReplyParser::State {
 public:
  State(std::shared_ptr<const ReplyPlan> plan, std::uint64_t id_seed)
      : plan_(std::move(plan)), random_(id_seed), reasoning_(is_continued()), content_(false) {
    if (plan_->start() == ReplyStart::content) {
      phase_ = Phase::content_start;
    } else if (is_continued()) {
      phase_ = Phase::reasoning;
    }
  }

  ReplyDelta push(std::string_view text) {
    unfinished_ += text;
    read(utf8::take_finished(unfinished_));
    return std::exchange(delta_, {});
  }

  ReplyDelta finish() {
    if (!std::exchange(unfinished_, {}).empty()) read(utf8::kReplacement);
    if (phase_ == Phase::reasoning || (phase_ == Phase::opening && plan_->start() == ReplyStart::reasoning)) {
      content_.drop();
      write_reasoning(undecided_);
      reasoning_.flush(delta_.reasoning);
    } else {
      if (phase_ == Phase::call) write_content(reader_->held());
      write_content(undecided_);
      if (!has_calls()) content_.flush(delta_.content);
    }
    undecided_.clear();
    phase_ = Phase::plain;
    return std::exchange(delta_, {});
  }

  bool has_calls() const { return calls_ > 0; }

 private:
  enum class Phase : std::uint8_t {
    opening,  ///< the marker that opens reasoning may come
    reasoning,
    after_reasoning,
    content_start,
    content,  ///< a call may come
    call,
    plain,  ///< all the rest is content
  };

  bool is_continued() const { return !plan_->options().continued.empty(); }
  std::string_view call_marker() const { return opening_marker(plan_->form().calls); }

  void read(std::string_view characters) {
    undecided_ += characters;
    std::string_view text = undecided_;
    while (const std::optional<Phase> next = advance(text)) phase_ = *next;
    undecided_.erase(0, undecided_.size() - text.size());
  }

  /// Takes what belongs to this phase, and gives the next one. Nothing if that needs more text.
  std::optional<Phase> advance(std::string_view& text) {
    switch (phase_) {
      case Phase::opening:
        return read_opening(text);
      case Phase::reasoning:
        write_reasoning(take_before(text, plan_->form().reasoning_close));
        return take(text, plan_->form().reasoning_close) ? std::optional(Phase::after_reasoning) : std::nullopt;
      case Phase::after_reasoning:
        // The content's first line keeps its indent.
        take_first(text, text.find_first_not_of("\r\n"));
        return text.empty() ? std::nullopt : std::optional(Phase::content_start);
      case Phase::content_start:
        return read_content_start(text);
      case Phase::content:
        write_content(take_before(text, call_marker()));
        return text.starts_with(call_marker()) ? std::optional(start_call()) : std::nullopt;
      case Phase::call:
        return read_call(text);
      case Phase::plain:
        write_content(take_first(text, text.size()));
        if (!has_calls()) content_.flush(delta_.content);
        break;
    }
    return std::nullopt;
  }

  /// A model may write the marker even where its prompt has.
  std::optional<Phase> read_opening(std::string_view& text) {
    const std::string_view marker = plan_->form().reasoning_open;
    write_content(take_space(text));
    if (text.size() < marker.size() && marker.starts_with(text)) return std::nullopt;
    if (!take(text, marker) && plan_->start() != ReplyStart::reasoning) return Phase::content_start;
    content_.drop();
    return Phase::reasoning;
  }

  std::optional<Phase> read_content_start(std::string_view& text) {
    if (plan_->options().tools.empty()) return Phase::plain;
    write_content(take_space(text));
    const bool is_bare_call = plan_->form().calls == CallForm::llama3 && !is_continued() && text.starts_with('{');
    if (is_bare_call || text.starts_with(call_marker())) return start_call();
    return call_marker().starts_with(text) ? std::nullopt : std::optional(content_phase());
  }

  Phase start_call() {
    reader_.emplace(*plan_);
    return Phase::call;
  }

  std::optional<Phase> read_call(std::string_view& text) {
    CallReader::Status status = reader_->read(text);
    for (; status == CallReader::Status::call; status = reader_->read(text)) {
      delta_.calls.push_back({calls_++, new_id(), reader_->name(), reader_->arguments()});
    }
    if (status == CallReader::Status::waiting) return std::nullopt;
    write_content(reader_->held());
    return content_phase();
  }

  /// In the content of a response_format, a marker can only be part of a string.
  Phase content_phase() const {
    const bool may_call = has_calls() ? plan_->options().several_calls : !plan_->options().content;
    return may_call ? Phase::content : Phase::plain;
  }

  void write_reasoning(std::string_view text) { reasoning_.write(text, delta_.reasoning, true); }
  void write_content(std::string_view text) { content_.write(text, delta_.content, has_calls()); }

  std::string new_id() {
    constexpr int kOpenAiIdLength = 24;
    const bool is_short = is_mistral(plan_->form().calls);
    std::string id = is_short ? "" : "call_";
    for (int i = 0; i < (is_short ? kMistralIdLength : kOpenAiIdLength); ++i) {
      id += kIdCharacters[random_() % kIdCharacters.size()];
    }
    return id;
  }

  std::shared_ptr<const ReplyPlan> plan_;
  std::mt19937_64 random_;
  Phase phase_ = Phase::opening;
  /// The start of a character, and before it what may be the start of a marker.
  std::string unfinished_;
  std::string undecided_;
  SpaceHolder reasoning_;
  SpaceHolder content_;
  std::optional<CallReader> reader_;
  std::int64_t calls_ = 0;
  ReplyDelta delta_;
};

void ReplyDelta::append(const ReplyDelta& later) {
  reasoning += later.reasoning;
  content += later.content;
  calls.insert(calls.end(), later.calls.begin(), later.calls.end());
}

ReplyParser::ReplyParser(std::shared_ptr<const ReplyPlan> plan, std::uint64_t id_seed)
    : state_(std::make_unique<State>(std::move(plan), id_seed)) {}
ReplyParser::ReplyParser(ReplyParser&& other) noexcept = default;
ReplyParser& ReplyParser::operator=(ReplyParser&& other) noexcept = default;
ReplyParser::~ReplyParser() = default;

ReplyDelta ReplyParser::push(std::string_view text) { return state_->push(text); }
ReplyDelta ReplyParser::finish() { return state_->finish(); }
bool ReplyParser::has_calls() const { return state_->has_calls(); }

}  // namespace treadle
