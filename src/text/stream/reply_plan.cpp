#include "text/stream/reply_plan.h"

#include <utility>

#include "base/fail.h"
#include "base/files.h"
#include "text/stream/markers.h"

namespace treadle {
namespace {

using namespace reply;

ReplyStart find_start(const ReplyForm& form, std::string_view prompt, std::string_view continued) {
  if (form.reasoning_open.empty()) return ReplyStart::content;
  if (!continued.empty()) {
    const bool is_open = trim(continued).starts_with(form.reasoning_open) &&
                         continued.find(form.reasoning_close) == std::string_view::npos;
    return is_open ? ReplyStart::reasoning : ReplyStart::content;
  }
  // Only the prompt's end counts, because a message may quote the markers.
  if (trim_end(prompt).ends_with(form.reasoning_open)) return ReplyStart::reasoning;
  return trim_end(prompt).ends_with(form.reasoning_close) ? ReplyStart::content : ReplyStart::may_reason;
}

std::vector<std::string_view> call_markers(CallForm form) {
  if (is_mistral(form)) return {kToolCalls, kCallId, kArgs};
  if (form == CallForm::llama3) return {kPythonTag};
  if (form == CallForm::hermes) return {kCallOpen, kCallClose};
  return {kCallOpen, kCallClose, kFunctionOpen, kFunctionClose, kParameterOpen, kParameterClose};
}

}  // namespace

ReplyPlan::ReplyPlan(const ReplyForm& form, std::string_view prompt, ReplyOptions options)
    : form_(form), options_(std::move(options)), start_(find_start(form, prompt, options_.continued)) {
  if (options_.must_call && options_.tools.empty())
    fail<ValueError>("tool_choice asks for a call, but there are no tools");
  if (form.calls == CallForm::unknown && !options_.tools.empty()) {
    fail<UnsupportedError>(
        "tools cannot be used with this model: its chat template writes calls in none of the Hermes, Qwen XML, "
        "Llama 3 and Mistral forms");
  }
  // Llama 3's template raises on a message with two calls, so no client could send such a reply back.
  if (form.calls == CallForm::llama3) options_.several_calls = false;

  for (const Tool& tool : options_.tools) {
    if (tool.name.empty() || tool.name.find_first_of(kNameEnds) != std::string::npos) {
      fail<ValueError>(R"(tools has the name "{}", but a name cannot be empty or hold white space, <, >, [ or ])",
                       printable(tool.name));
    }
    const auto [entry, is_new] = tools_.try_emplace(tool.name, KnownTool{tools_.size(), {}});
    if (!is_new) fail<ValueError>(R"(tools has the name "{}" twice)", printable(tool.name));
    if (form.calls == CallForm::qwen_xml && tool.parameters) {
      entry->second.xml_parameters = read_xml_parameters(*tool.parameters);
    }
  }
}

std::vector<TokenId> ReplyPlan::kept_special(const Tokenizer& tokenizer) const {
  std::vector<std::string_view> markers;
  if (!options_.tools.empty()) markers = call_markers(form_.calls);
  if (start_ != ReplyStart::content) markers.insert(markers.end(), {form_.reasoning_open, form_.reasoning_close});
  std::vector<TokenId> tokens;
  for (const std::string_view marker : markers) {
    const std::optional<TokenId> token = tokenizer.find(marker);
    if (token && tokenizer.is_special(*token)) tokens.push_back(*token);
  }
  return tokens;
}

const Tool* ReplyPlan::find_tool(std::string_view name) const {
  const auto found = tools_.find(name);
  return found == tools_.end() ? nullptr : &options_.tools[found->second.index];
}

const XmlParameter& ReplyPlan::xml_parameter(std::string_view tool, std::string_view key) const {
  static const XmlParameter undeclared;
  const auto known = tools_.find(tool);
  if (known == tools_.end()) return undeclared;
  const auto found = known->second.xml_parameters.find(key);
  return found == known->second.xml_parameters.end() ? undeclared : found->second;
}

}  // namespace treadle
