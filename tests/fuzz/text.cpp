// Targets of the text layer.

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "fuzz/targets.h"
#include "support/test_file.h"
#include "text/chat_template.h"
#include "text/grammar/constraint.h"
#include "text/stream/reply_parser.h"
#include "text/tokenizer/load.h"
#include "text/tokenizer/utf8.h"

namespace treadle::fuzz {
namespace {

/// Follows a grammar with tokens that it allows, of the chat model's vocabulary: the bytes, a start and an end. Returns
/// the text if that came to an end.
std::optional<std::string> walk(const Grammar& grammar, std::size_t seed) {
  constexpr TokenId end = 257;
  static const Tokenizer bytes = *load_tokenizer("chat");
  static const TokenIndex index(bytes);
  Constraint constraint(grammar, index, std::array{end});
  std::minstd_rand random(seed);
  std::string text;
  while (text.size() < 60) {
    std::vector<float> logits(bytes.size());
    for (float& logit : logits) logit = static_cast<float>(random() % 100);
    for (const TokenId closing : {TokenId{'"'}, TokenId{']'}, TokenId{'}'}, end}) logits[closing] += 20;
    constraint.mask(logits);
    const auto token = static_cast<TokenId>(std::ranges::max_element(logits) - logits.begin());
    if (token == end) return text;
    constraint.accept(token);
    text += bytes.bytes(token);
  }
  return std::nullopt;
}

ReplyDelta parse_in_pieces(const std::shared_ptr<const ReplyPlan>& plan, std::string_view text, std::size_t bytes) {
  ReplyParser parser(plan, 0);
  ReplyDelta whole;
  while (!text.empty()) {
    std::size_t end = std::min(bytes, text.size());
    while (end < text.size() && utf8::is_continuation(text[end])) ++end;
    whole.append(parser.push(text.substr(0, end)));
    text.remove_prefix(end);
  }
  whole.append(parser.finish());
  return whole;
}

}  // namespace

/// An object of a tokenizer's JSON files, and a "text".
void tokenizer(std::string_view input) {
  const JsonValue files = JsonValue::parse(input, "the input");
  const test::ScratchFolder folder;
  write_files(files, {"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"}, folder);
  const std::optional<Tokenizer> loaded = load_tokenizer(folder.path());
  if (!loaded) files.fail_expecting("a tokenizer");

  const auto text = files.get<std::string>("text");
  const LocatedTokens located = loaded->encode_with_offsets(text);
  require(located.tokens == loaded->encode(text), "offsets change no token");
  for (const auto& [begin, end] : located.offsets)
    require(begin <= end && end <= text.size(), "offsets lie in the text");
  for (const TokenId token : located.tokens) require(token >= 0 && token < loaded->size(), "ids are in the vocabulary");
  require(is_utf8(loaded->decode(located.tokens)), "a decoded text is UTF-8");
  loaded->end_tokens();
  loaded->encode(MarkedText{text, {{0, text.size()}}});
  require(loaded->encode_pair(text, "b", {.truncate_to = 8}).tokens.size() <= 8, "a pair is cut to its length");
}

/// Jinja source.
void chat_template(std::string_view input) {
  static const Json variables = [] {
    Json all = read_json(test::test_file("text/templates/language.json")).at("request");
    all.update(read_json(test::test_file("text/templates/published.json")).at("requests").at("two tool calls"));
    return all;
  }();
  const MarkedText prompt = ChatTemplate(input).render(variables, {"<s>", "</s>", std::tm{.tm_mday = 1}});
  require(is_utf8(prompt.text), "a prompt is UTF-8");
  std::size_t next = 0;
  for (const auto& [begin, end] : prompt.user_ranges) {
    require(next <= begin && begin < end && end <= prompt.text.size(), "the user's ranges rise, and lie apart");
    next = end + 1;
  }
}

/// A JSON Schema.
void schema(std::string_view input) {
  const Grammar grammar = Grammar::json_schema(JsonValue::parse(input, "the schema"));
  if (const std::optional<std::string> text = walk(grammar, input.size())) require(is_json(*text), "a reply is JSON");
}

/// Three digits that choose the form of calls, how the reply starts and the size of its pieces; and then the reply.
void reply(std::string_view input) {
  static const JsonValue tools = JsonValue::read(test::test_file("text/replies.json")).at("tools");
  if (input.size() < 3 || !is_utf8(input.substr(3))) throw ValueError("a model's reply is UTF-8");
  const auto digit = [&](std::size_t at) { return static_cast<unsigned char>(input[at] - '0'); };

  ReplyOptions options;
  for (const JsonValue& tool : tools.elements()) {
    options.tools.push_back({tool.at("function").get<std::string>("name"), tool.at("function").child("parameters")});
  }
  ReplyForm form{static_cast<CallForm>(digit(0) % 7)};
  if (digit(1) % 3 > 0) form = {form.calls, "<think>", "</think>"};
  const auto plan = std::make_shared<const ReplyPlan>(form, digit(1) % 3 == 2 ? "<think>" : "", options);

  try {
    const ReplyDelta whole = parse_in_pieces(plan, input.substr(3), input.size());
    require(whole == parse_in_pieces(plan, input.substr(3), 1 + digit(2) % 9), "a reply is the same however it is cut");
    require(is_utf8(whole.content) && is_utf8(whole.reasoning), "its parts are UTF-8");
    for (const ToolCall& call : whole.calls) {
      require(plan->find_tool(call.name) != nullptr, "a call is to a known tool");
      require(call.arguments.starts_with('{') && is_json(call.arguments), "arguments are a JSON object");
    }
  } catch (const Error& error) {
    require(false, error.what());
  }
}

}  // namespace treadle::fuzz
