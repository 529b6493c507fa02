#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <string_view>

#include "text/grammar/constraint.h"
#include "text/stream/reply_parser.h"
#include "text/tokenizer/spec.h"
#include "text/tokenizer/utf8.h"
#include "text/tokenizer_support.h"
#include "treadle/error.h"

namespace treadle::test {

using Plan = std::shared_ptr<const ReplyPlan>;

inline Tool tool(std::string name, std::string_view parameters) {
  return {std::move(name), JsonValue::parse(parameters, "parameters")};
}

/// For a model that reasons between <think> and </think>.
inline Plan make_plan(CallForm form, ReplyOptions options, std::string_view prompt = "") {
  return std::make_shared<const ReplyPlan>(ReplyForm{form, "<think>", "</think>"}, prompt, std::move(options));
}

/// Pushes `first` bytes, and then `step` at a time.
inline ReplyDelta parse_in_pieces(const Plan& plan, std::string_view text, std::size_t first, std::size_t step) {
  ReplyParser parser(plan, 7);
  ReplyDelta whole;
  const auto add = [&](const ReplyDelta& delta) {
    EXPECT_EQ(utf8::valid_length(delta.reasoning), delta.reasoning.size());
    EXPECT_EQ(utf8::valid_length(delta.content), delta.content.size());
    whole.append(delta);
  };
  add(parser.push(text.substr(0, first)));
  for (std::size_t at = first; at < text.size(); at += step) add(parser.push(text.substr(at, step)));
  add(parser.finish());
  EXPECT_EQ(parser.has_calls(), !whole.calls.empty());
  return whole;
}

/// The parse of the whole text, which must also come of cutting it at any one place, and at all of them.
inline ReplyDelta parse_every_way(const Plan& plan, std::string_view text) {
  const ReplyDelta whole = parse_in_pieces(plan, text, text.size(), 1);
  EXPECT_TRUE(parse_in_pieces(plan, text, 0, 1) == whole) << "a byte at a time: " << text;
  for (std::size_t cut = 0; cut < text.size(); ++cut) {
    EXPECT_TRUE(parse_in_pieces(plan, text, cut, text.size()) == whole) << "cut at " << cut << ": " << text;
  }
  return whole;
}

/// Such as "«reasoning»content‹name arguments›".
inline std::string show(const ReplyDelta& reply) {
  std::string shown = (reply.reasoning.empty() ? "" : "«" + reply.reasoning + "»") + reply.content;
  for (const ToolCall& call : reply.calls) shown += "‹" + call.name + " " + call.arguments + "›";
  return shown;
}

/// GPT-2's kind, with markers added. Those of <think> and <tool_call> are ordinary tokens, as in Qwen's.
inline const Tokenizer& marker_tokenizer() {
  static const Tokenizer tokenizer = [] {
    TokenizerSpec spec = small_tokenizer("gpt2").spec();
    StringList spellings;
    for (TokenId id = 0; id < spec.vocabulary.size(); ++id) spellings.push_back(spec.vocabulary[id]);
    for (const std::string_view marker : {"<think>", "</think>", "<tool_call>", "</tool_call>", "\n</parameter>",
                                          "<|python_tag|>", "[TOOL_CALLS]", "[ARGS]", "[THINK]", "[/THINK]"}) {
      const auto id = static_cast<TokenId>(spellings.size());
      spec.added_tokens.push_back({.id = id, .special = marker.starts_with('[') || marker.starts_with("<|")});
      spellings.push_back(marker);
    }
    spec.vocabulary = Vocabulary(std::move(spellings));
    return Tokenizer(std::move(spec));
  }();
  return tokenizer;
}

inline Constraint constraint_of(const ReplyPlan& plan) {
  static const TokenIndex index(marker_tokenizer());
  return {plan.grammar().value(), index, {}};
}

inline bool allows(const ReplyPlan& plan, std::string_view text, EncodeOptions options = kBare) {
  Constraint constraint = constraint_of(plan);
  try {
    for (const TokenId token : marker_tokenizer().encode(text, options)) constraint.accept(token);
  } catch (const ValueError&) {
    return false;
  }
  return constraint.is_complete();
}

}  // namespace treadle::test
