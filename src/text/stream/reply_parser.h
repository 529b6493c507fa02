#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "text/stream/reply_plan.h"

namespace treadle {

struct ToolCall {
  /// Its place among the reply's calls, from 0.
  std::int64_t index = 0;
  /// One that the model's template accepts back.
  std::string id;
  std::string name;
  /// A JSON object, as text.
  std::string arguments;

  bool operator==(const ToolCall&) const = default;
};

/// A reply, or what has just become certain of one. Every text is valid UTF-8.
struct ReplyDelta {
  std::string reasoning;
  std::string content;
  /// Each comes whole, once it is known to be well formed, because a stream cannot take half of one back.
  std::vector<ToolCall> calls;

  bool empty() const { return reasoning.empty() && content.empty() && calls.empty(); }
  void append(const ReplyDelta& later);

  bool operator==(const ReplyDelta&) const = default;
};

/// Splits one reply into reasoning, content and calls as it arrives. The deltas joined are the same however the text is
/// cut, and the time is linear in its length. No reply makes it throw: a call that is malformed, cut off, or to an
/// unknown tool comes out as content.
class ReplyParser {
 public:
  /// The calls' ids follow from `id_seed`, so give each reply a random one.
  ReplyParser(std::shared_ptr<const ReplyPlan> plan, std::uint64_t id_seed);
  ReplyParser(ReplyParser&& other) noexcept;
  ReplyParser& operator=(ReplyParser&& other) noexcept;
  ~ReplyParser();

  ReplyDelta push(std::string_view text);

  /// Ends the reply, and gives what was held back.
  ReplyDelta finish();

  /// Whether a call has come out. If so, a reply that stopped has the finish reason "tool_calls". One that ran out of
  /// tokens keeps "length".
  bool has_calls() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace treadle
