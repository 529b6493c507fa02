#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <utility>

#include "base/fail.h"
#include "io/json.h"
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

Vocabulary read_vocabulary(const JsonValue& table, const AddedTokens& added) {
  if (!table.is_object()) table.fail_expecting("an object of tokens and their ids");
  std::vector<std::string_view> by_id;
  const auto place = [&](std::string_view spelling, std::int64_t id) {
    if (id < 0 || std::cmp_greater_equal(id, Vocabulary::kLimit)) {
      fail<FormatError>("{}: the id of token {:?} must be an integer from 0 to {}", table.source(), spelling,
                        Vocabulary::kLimit - 1);
    }
    by_id.resize(std::max(by_id.size(), static_cast<std::size_t>(id) + 1));
    if (!by_id[id].empty() && by_id[id] != spelling) {
      fail<FormatError>("{}: tokens {:?} and {:?} both have id {}", table.source(), by_id[id], spelling, id);
    }
    by_id[id] = spelling;
  };
  for (const auto& [spelling, id] : table.json().get_ref<const Json::object_t&>()) {
    place(spelling, id.is_number_integer() ? id.get<std::int64_t>() : -1);
  }
  for (const auto& [id, token] : added) place(token.spelling, id);

  StringList spellings;
  for (const std::string_view spelling : by_id) spellings.push_back(spelling);
  return Vocabulary(std::move(spellings));
}

void read_merges(const JsonValue& list, const Vocabulary& vocabulary, BpeSpec& bpe) {
  if (!list.is_array()) list.fail_expecting("a list");
  const auto text = [](const Json& value) -> std::string_view { return value.get_ref<const std::string&>(); };
  bpe.merges.reserve(list.json().size());
  for (const Json& merge : list.json()) {
    if (merge.is_string()) {
      if (!text(merge).starts_with("#version")) add_merge(bpe, vocabulary, text(merge));
    } else if (merge.is_array() && merge.size() == 2 && merge[0].is_string() && merge[1].is_string()) {
      add_merge(bpe, vocabulary, text(merge[0]), text(merge[1]));
    } else {
      fail<FormatError>("{}[{}] must be a string or a pair of strings", list.where(), bpe.merges.size());
    }
  }
}

/// Refuses every model but plain BPE. Old files do not name its type.
void check_model(const JsonValue& model) {
  if (model.get_or<std::string>("type", "BPE") != "BPE") refuse(model.at("type"));
  if (!model.contains("type") && !model.contains("merges")) {
    fail<UnsupportedError>("{} has no merges: it is WordPiece or Unigram, and treadle supports BPE", model.where());
  }
  if (model.get_or("dropout", 0.0) != 0) refuse(model.at("dropout"));
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model.get_or<std::string>(key, "").empty()) refuse(model.at(key));
  }
}

BpeSpec read_bpe(const JsonValue& model, const Vocabulary& vocabulary) {
  const auto unknown = model.find<std::string>("unk_token");
  BpeSpec bpe{.ignore_merges = model.get_or("ignore_merges", false),
              .byte_fallback = model.get_or("byte_fallback", false),
              .unknown = unknown ? vocabulary.find(*unknown) : std::nullopt,
              .fuse_unknown = model.get_or("fuse_unk", false)};
  if (unknown && !bpe.unknown) model.at("unk_token").fail_expecting("a token of the vocabulary");
  read_merges(model.at("merges"), vocabulary, bpe);
  return bpe;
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
  const JsonValue model = document.at("model");
  check_model(model);

  TokenizerSpec spec;
  read_steps(document, spec);
  const AddedTokens added = read_added_tokens(document, config);
  for (const auto& [id, entry] : added) spec.added_tokens.push_back(entry.token);
  spec.vocabulary = read_vocabulary(model.at("vocab"), added);
  spec.model = read_bpe(model, spec.vocabulary);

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
