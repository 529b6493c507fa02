#pragma once

#include <cstdint>
#include <initializer_list>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "text/stream/json_scanner.h"
#include "text/stream/reply_plan.h"

namespace treadle::reply {

/// Reads one call, or one of Mistral's lists of calls, from its opening marker on. It never goes back over the text.
class CallReader {
 public:
  enum class Status : std::uint8_t {
    waiting,  ///< for more text
    call,     ///< name() and arguments() hold one; read on
    ended,    ///< whatever is held() was no call
  };

  /// The plan must outlive it.
  explicit CallReader(const ReplyPlan& plan) : plan_(plan) {}

  /// Takes from `text` what it can. While it waits, it leaves at most the start of a marker.
  Status read(std::string_view& text);

  const std::string& name() const { return name_; }
  const std::string& arguments() const { return arguments_; }

  /// What it has taken since the last call.
  const std::string& held() const { return held_; }

 private:
  /// What comes next.
  enum class Step : std::uint8_t {
    opening,
    list_start,
    list_rest,
    name,
    after_name,
    id,
    after_id,
    object_start,
    object,
    function,
    member,
    key,
    after_key,
    value_start,
    value,
    closing,
    whole,
    done,
  };

  /// Nothing if another step can follow at once.
  using Outcome = std::optional<Status>;

  Outcome advance(std::string_view& text);
  Outcome go_to(Step next);
  Step first_step() const;
  /// Goes past white space and one of the markers, to the step beside it.
  Outcome expect(std::string_view& text, std::initializer_list<std::pair<std::string_view, Step>> ways);
  Outcome read_word(std::string_view& text, std::string_view ends, std::string& word, Step next);
  Outcome read_object(std::string_view& text);
  Outcome read_value(std::string_view& text);
  /// Takes the name and the arguments from the object that holds both. False if it holds anything else of meaning.
  bool unwrap(const JsonValue& object);

  CallForm form() const { return plan_.form().calls; }

  const ReplyPlan& plan_;
  Step step_ = Step::opening;
  std::string held_;
  std::string name_;
  std::string arguments_;
  /// A faulty call is still read to its end, so that nothing inside it is taken for another.
  bool is_faulty_ = false;

  JsonScanner scanner_;
  std::string id_;
  std::string key_;
  std::string value_;
  std::set<std::string> keys_;
};

}  // namespace treadle::reply
