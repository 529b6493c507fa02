#include "server/completions/prompts.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "server/completions/fields.h"
#include "server/service.h"

namespace treadle::server {
namespace {

constexpr std::int64_t kMaxEchoedBytes = 16 << 20;

/// OpenAI requires the field, but lets it be null.
JsonValue prompt_field(const JsonValue& body) {
  for (const auto& [name, field] : body.members()) {
    if (name == "prompt") return field;
  }
  return body.at("prompt");
}

/// What stands before a new document. Some tokenizers, such as GPT-2's, have a start token and never add it.
std::vector<TokenId> document_start(const JsonValue& field, const Tokenizer& tokenizer) {
  if (std::vector<TokenId> added = tokenizer.encode(std::string_view()); !added.empty()) return added;
  const std::optional<TokenId> start = tokenizer.named("bos_token");
  if (!start) refuse(field, "is empty, and this model has no start token to go on from: send some text");
  return {*start};
}

std::vector<TokenId> read_tokens(const JsonValue& field, const ServedModel& model, bool parse_special) {
  if (field.is_string() && field.as<std::string>().empty()) return document_start(field, model.tokenizer);
  if (!field.is_string() && !field.is_array()) field.fail_expecting("a string or an array");
  std::vector<TokenId> prompt;
  bool is_first = true;
  for (const JsonValue& part : field.is_array() ? elements_up_to(field, model.context) : std::vector{field}) {
    const EncodeOptions options{.add_special = std::exchange(is_first, false), .parse_special = parse_special};
    if (part.is_string()) {
      const std::vector<TokenId> tokens = model.tokenizer.encode(part.as<std::string>(), options);
      prompt.insert(prompt.end(), tokens.begin(), tokens.end());
    } else {
      prompt.push_back(static_cast<TokenId>(number_within<std::int64_t>(part, 0, model.config.vocabulary - 1)));
    }
  }
  check_length(field, prompt, model);
  return prompt;
}

}  // namespace

Prompts::Prompts(const JsonValue& body, const ServedModel& model, std::int64_t echoes) {
  const JsonValue field = prompt_field(body);
  const bool parse_special = body.get_or("parse_special", true);
  if (field.is_null()) {
    tokens.push_back(document_start(field, model.tokenizer));
    if (echoes > 0) texts.emplace_back();
    return;
  }
  std::vector<JsonValue> items;
  if (field.is_array()) items = elements_up_to(field, std::max(model.context, kMaxInputs));
  if (items.empty() || std::ranges::any_of(items, &JsonValue::is_number)) items = {field};
  std::int64_t echoed_bytes = 0;
  for (const JsonValue& item : items) {
    tokens.push_back(read_tokens(item, model, parse_special));
    if (echoes == 0) continue;
    texts.push_back(item.is_string() ? item.as<std::string>() : model.tokenizer.decode(tokens.back()));
    echoed_bytes += echoes * std::ssize(texts.back());
    if (echoed_bytes > kMaxEchoedBytes)
      refuse(field, fmt::format("would be repeated in over {} bytes", kMaxEchoedBytes));
  }
}

void check_length(const JsonValue& field, const std::vector<TokenId>& prompt, const ServedModel& model) {
  if (prompt.empty()) refuse(field, "must give at least one token for the model to go on from");
  if (std::ssize(prompt) > model.context) {
    refuse(field, fmt::format("must fit in the context of {} tokens, but there are {}", model.context, prompt.size()),
           "context_length_exceeded");
  }
}

}  // namespace treadle::server
