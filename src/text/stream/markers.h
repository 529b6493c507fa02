#pragma once

// The markers of calls, and the ways to read a text that is still arriving. Each `take` removes from the start of its
// text.

#include <algorithm>
#include <string_view>

#include "text/stream/reply_form.h"

namespace treadle::reply {

inline constexpr std::string_view kCallOpen = "<tool_call>";
inline constexpr std::string_view kCallClose = "</tool_call>";
inline constexpr std::string_view kFunctionOpen = "<function=";
inline constexpr std::string_view kFunctionClose = "</function>";
inline constexpr std::string_view kParameterOpen = "<parameter=";
inline constexpr std::string_view kParameterClose = "</parameter>";
/// What ends a value under a grammar.
inline constexpr std::string_view kParameterCloseLine = "\n</parameter>";
inline constexpr std::string_view kPythonTag = "<|python_tag|>";
inline constexpr std::string_view kToolCalls = "[TOOL_CALLS]";
inline constexpr std::string_view kCallId = "[CALL_ID]";
inline constexpr std::string_view kArgs = "[ARGS]";

inline constexpr std::string_view kSpace = " \t\r\n";
/// The bytes that end a name outside JSON.
inline constexpr std::string_view kNameEnds = " \t\r\n<>[]";
inline constexpr std::string_view kKeyEnds = ">\n";

/// Mistral's templates raise on any id but nine of these.
inline constexpr std::string_view kIdCharacters = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
inline constexpr int kMistralIdLength = 9;

constexpr bool is_mistral(CallForm form) {
  return form == CallForm::mistral_list || form == CallForm::mistral_args || form == CallForm::mistral_ids;
}

constexpr std::string_view opening_marker(CallForm form) {
  if (is_mistral(form)) return kToolCalls;
  return form == CallForm::llama3 ? kPythonTag : kCallOpen;
}

/// At most `count` bytes.
inline std::string_view take_first(std::string_view& text, std::size_t count) {
  const std::string_view first = text.substr(0, count);
  text.remove_prefix(first.size());
  return first;
}

inline std::string_view take_space(std::string_view& text) { return take_first(text, text.find_first_not_of(kSpace)); }

/// Whether the text started with the marker.
inline bool take(std::string_view& text, std::string_view marker) {
  if (!text.starts_with(marker)) return false;
  text.remove_prefix(marker.size());
  return true;
}

/// All that is certain to come before the first `marker`. What is left starts with the marker, or may yet become it.
inline std::string_view take_before(std::string_view& text, std::string_view marker) {
  std::size_t start = text.find(marker);
  if (start == std::string_view::npos) {
    start = text.size() - std::min(text.size(), marker.size());
    while (!marker.starts_with(text.substr(start))) ++start;
  }
  return take_first(text, start);
}

inline std::string_view trim_end(std::string_view text) { return text.substr(0, text.find_last_not_of(kSpace) + 1); }

inline std::string_view trim(std::string_view text) {
  take_space(text);
  return trim_end(text);
}

}  // namespace treadle::reply
