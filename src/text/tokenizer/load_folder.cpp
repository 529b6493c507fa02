#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <utility>

#include "base/fail.h"
#include "io/json.h"
#include "text/tokenizer/json_models.h"
#include "text/tokenizer/json_steps.h"
#include "text/tokenizer/load.h"

namespace treadle {
namespace {

constexpr std::array kRoles = {"bos_token", "eos_token", "unk_token", "sep_token",
                               "pad_token", "cls_token", "mask_token"};

struct SpeltToken {
  AddedToken token;
  std::string spelling;
};

using AddedTokens = std::map<TokenId, SpeltToken>;

std::optional<JsonValue> read_if_present(const std::filesystem::path& path) {
  std::error_code ignored;
  // A dangling link counts as present, so that it is reported and not passed over.
  if (!std::filesystem::exists(std::filesystem::symlink_status(path, ignored))) return std::nullopt;
  return JsonValue::read(path);
}

SpeltToken read_added_token(const JsonValue& entry, TokenId id) {
  const bool special = entry.get_or("special", false);
  return {{.id = id,
           .special = special,
           .normalized = entry.get_or("normalized", !special),
           .lstrip = entry.get_or("lstrip", false),
           .rstrip = entry.get_or("rstrip", false),
           .single_word = entry.get_or("single_word", false)},
          entry.get<std::string>("content")};
}

/// Those of tokenizer.json, and any further ones that only tokenizer_config.json lists.
AddedTokens read_added_tokens(const JsonValue& document, const std::optional<JsonValue>& config) {
  AddedTokens added;
  if (const std::optional<JsonValue> list = document.child("added_tokens")) {
    for (const JsonValue& entry : list->elements()) {
      const auto id = entry.get<int>("id");
      added.emplace(id, read_added_token(entry, id));
    }
  }
  if (const std::optional<JsonValue> table = config ? config->child("added_tokens_decoder") : std::nullopt) {
    for (const auto& [key, entry] : table->members()) {
      TokenId id = -1;
      std::from_chars(key.data(), key.data() + key.size(), id);
      added.emplace(id, read_added_token(entry, id));
    }
  }
  return added;
}

/// Gives a token a role, unless an earlier file has filled it. As in transformers, that makes the token special.
void name_token(const char* role, const JsonValue& value, TokenizerSpec& spec) {
  const auto spelling = value.is_object() ? value.get<std::string>("content") : value.as<std::string>();
  if (spelling.empty() || spec.named_tokens.contains(role)) return;
  const std::optional<TokenId> token = spec.vocabulary.find(spelling);
  if (!token) value.fail_expecting("a token of tokenizer.json");
  spec.named_tokens.emplace(role, *token);
  const auto added = std::ranges::find(spec.added_tokens, *token, &AddedToken::id);
  if (added == spec.added_tokens.end()) {
    spec.added_tokens.push_back({.id = *token, .special = true});
  } else {
    added->special = true;
  }
}

/// Some folders, GPT-2's among them, leave the start and end tokens to config.json.
void name_tokens_by_id(const JsonValue& model_config, TokenizerSpec& spec) {
  for (const std::string role : {"bos_token", "eos_token"}) {
    const std::optional<JsonValue> id = model_config.child(role + "_id");
    if (!id || !id->is_number()) continue;
    const auto added = std::ranges::find(spec.added_tokens, id->as<int>(), &AddedToken::id);
    if (added != spec.added_tokens.end() && added->special) spec.named_tokens.emplace(role, added->id);
  }
}

TokenizerSpec read_spec(const JsonValue& document, const std::filesystem::path& folder) {
  const std::optional<JsonValue> config = read_if_present(folder / "tokenizer_config.json");
  TokenizerSpec spec;
  read_steps(document, spec);
  std::map<TokenId, std::string> spellings;
  for (const auto& [id, entry] : read_added_tokens(document, config)) {
    spec.added_tokens.push_back(entry.token);
    spellings.emplace(id, entry.spelling);
  }
  read_model(document.at("model"), spellings, spec);
  spec.truncate_left = config && config->get_or<std::string>("truncation_side", "right") == "left";

  for (const auto& names : {config, read_if_present(folder / "special_tokens_map.json")}) {
    for (const char* role : kRoles) {
      if (const std::optional<JsonValue> value = names ? names->child(role) : std::nullopt)
        name_token(role, *value, spec);
    }
  }
  if (!spec.named_tokens.contains("eos_token")) {
    if (const auto model_config = read_if_present(folder / "config.json")) name_tokens_by_id(*model_config, spec);
  }
  return spec;
}

}  // namespace

std::optional<Tokenizer> load_tokenizer(const std::filesystem::path& folder) {
  const std::optional<JsonValue> document = read_if_present(folder / "tokenizer.json");
  if (!document) return std::nullopt;
  return Tokenizer(read_spec(*document, folder));
}

}  // namespace treadle
