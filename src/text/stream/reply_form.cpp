#include "text/stream/reply_form.h"

#include "text/chat_template.h"
#include "text/stream/markers.h"

namespace treadle {
namespace {

using namespace reply;

bool holds(std::string_view source, std::string_view text) { return source.find(text) != std::string_view::npos; }

CallForm call_form(std::string_view source) {
  const auto has = [&](std::string_view text) { return holds(source, text); };
  if (has(kToolCalls)) {
    if (!has(kArgs)) return CallForm::mistral_list;
    return has(kCallId) ? CallForm::mistral_ids : CallForm::mistral_args;
  }
  if (has(kCallOpen)) {
    if (has(kFunctionOpen) && has(kParameterOpen)) return CallForm::qwen_xml;
    // Other families use this tag too, for keys and values in tags of their own or beside a list of calls.
    if (has("<arg_key>") || has("<tool_calls>")) return CallForm::unknown;
    return has(R"("arguments": )") || has(R"("arguments\": )") ? CallForm::hermes : CallForm::unknown;
  }
  return has("<|start_header_id|>") && has(R"({"name": )") && has(R"("parameters": )") ? CallForm::llama3
                                                                                       : CallForm::unknown;
}

}  // namespace

ReplyForm ReplyForm::detect(std::string_view source) {
  const CallForm calls = call_form(source);
  if (holds(source, "[/THINK]")) return {calls, "[THINK]", "[/THINK]"};
  if (holds(source, "<think>") || holds(source, "</think>")) return {calls, "<think>", "</think>"};
  return {calls, {}, {}};
}

ReplyForm ReplyForm::detect(const ChatTemplate& chat_template, bool has_tools) {
  const std::map<std::string, std::string> sources = chat_template.sources();
  const auto found = sources.find(has_tools && sources.contains("tool_use") ? "tool_use" : "default");
  return found == sources.end() ? ReplyForm{} : detect(found->second);
}

}  // namespace treadle
