#pragma once

#include <cstdint>
#include <string_view>

namespace treadle {

class ChatTemplate;

/// How a model writes a call of a tool. docs/tool-calls.md shows each.
enum class CallForm : std::uint8_t {
  unknown,
  hermes,        ///< <tool_call>{"name": …, "arguments": …}</tool_call>
  qwen_xml,      ///< <tool_call><function=NAME><parameter=KEY>…</parameter></function></tool_call>
  llama3,        ///< {"name": …, "parameters": …}
  mistral_list,  ///< [TOOL_CALLS][{"name": …, "arguments": …}]
  mistral_args,  ///< [TOOL_CALLS]NAME[ARGS]{…}
  mistral_ids,   ///< [TOOL_CALLS]NAME[CALL_ID]ID[ARGS]{…}
};

/// What a chat template tells of its model's replies.
struct ReplyForm {
  /// From a template's Jinja source, in microseconds.
  static ReplyForm detect(std::string_view source);

  /// From the source that renders a request with tools, or one without.
  static ReplyForm detect(const ChatTemplate& chat_template, bool has_tools);

  CallForm calls = CallForm::unknown;
  /// The markers around reasoning, which are static text. Both are empty if the template knows of none.
  std::string_view reasoning_open;
  std::string_view reasoning_close;
};

}  // namespace treadle
