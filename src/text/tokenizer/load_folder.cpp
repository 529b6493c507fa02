#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <utility>

#include "base/fail.h"
#include "base/files.h"
#include "io/json.h"
#include "text/tokenizer/bert_steps.h"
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

/// A dangling link counts as present, so that it is reported and not passed over.
bool is_present(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

/// An absent file reads as an empty object.
JsonValue read_if_present(const std::filesystem::path& path) {
  return is_present(path) ? JsonValue::read(path) : JsonValue::parse("{}", path.string());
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

/// Those of tokenizer.json's list, and any further ones that only tokenizer_config.json lists.
AddedTokens read_added_tokens(const std::optional<JsonValue>& list, const JsonValue& config) {
  AddedTokens added;
  if (list) {
    for (const JsonValue& entry : list->elements()) {
      const auto id = entry.get<int>("id");
      added.emplace(id, read_added_token(entry, id));
    }
  }
  if (const std::optional<JsonValue> table = config.child("added_tokens_decoder")) {
    for (const auto& [key, entry] : table->members()) {
      TokenId id = -1;
      std::from_chars(key.data(), key.data() + key.size(), id);
      added.emplace(id, read_added_token(entry, id));
    }
  }
  return added;
}

/// Lists the tokens in `spec`, and returns their spellings.
std::map<TokenId, std::string> take_added_tokens(const AddedTokens& added, TokenizerSpec& spec) {
  std::map<TokenId, std::string> spellings;
  for (const auto& [id, entry] : added) {
    spec.added_tokens.push_back(entry.token);
    spellings.emplace(id, entry.spelling);
  }
  return spellings;
}

/// Gives a token a role, unless an earlier file has filled it. As in transformers, that makes the token special.
void name_token(const char* role, const JsonValue& value, TokenizerSpec& spec) {
  const auto spelling = value.is_object() ? value.get<std::string>("content") : value.as<std::string>();
  if (spelling.empty() || spec.named_tokens.contains(role)) return;
  const std::optional<TokenId> token = spec.vocabulary.find(spelling);
  if (!token) value.fail_expecting("a token of the vocabulary");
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

void name_tokens(const JsonValue& names, TokenizerSpec& spec) {
  for (const char* role : kRoles) {
    if (const std::optional<JsonValue> value = names.child(role)) name_token(role, *value, spec);
  }
}

/// What tokenizer_config.json and the files beside it say of any kind of tokenizer.
void read_settings(const std::filesystem::path& folder, const JsonValue& config, TokenizerSpec& spec) {
  spec.truncate_left = config.get_or<std::string>("truncation_side", "right") == "left";
  name_tokens(config, spec);
  name_tokens(read_if_present(folder / "special_tokens_map.json"), spec);
  if (!spec.named_tokens.contains("eos_token")) name_tokens_by_id(read_if_present(folder / "config.json"), spec);
}

/// Whether transformers would take BERT's tokenizer class, which builds its steps from tokenizer_config.json.
bool has_bert_class(const JsonValue& config) {
  const auto name = config.get_or<std::string>("tokenizer_class", "BertTokenizer");
  return name.starts_with("BertTokenizer") || name.starts_with("DistilBertTokenizer");
}

BertOptions read_bert_options(const JsonValue& config) {
  const bool lowercase = config.get_or("do_lower_case", true);
  return {.isolate_chinese = config.get_or("tokenize_chinese_chars", true),
          .strip_accents = config.get_or("strip_accents", lowercase),
          .lowercase = lowercase};
}

TokenizerSpec read_tokenizer_json(const std::filesystem::path& folder, const JsonValue& config) {
  const JsonValue document = JsonValue::read(folder / "tokenizer.json");
  TokenizerSpec spec;
  read_steps(document, spec);
  read_model(document.at("model"), take_added_tokens(read_added_tokens(document.child("added_tokens"), config), spec),
             spec);
  read_settings(folder, config, spec);
  const bool is_bert = std::holds_alternative<WordPieceSpec>(spec.model) && find_bert_options(spec.normalizer);
  if (is_bert && has_bert_class(config) && config.contains("do_lower_case")) {
    spec.normalizer = bert_normalizer(read_bert_options(config));
  }
  return spec;
}

/// A token's id is the number of its line.
std::vector<std::string_view> spellings_by_line(std::string_view text) {
  const auto trimmed = [](std::string_view part) { return part.substr(0, part.find_last_not_of(" \t\n") + 1); };
  std::vector<std::string_view> spellings;
  text = trimmed(text);
  for (std::size_t begin = 0, end = 0; begin < text.size() && spellings.size() <= Vocabulary::kLimit; begin = end + 1) {
    end = std::min(text.find('\n', begin), text.size());
    spellings.push_back(trimmed(text.substr(begin, end - begin)));
  }
  return spellings;
}

TokenizerSpec read_vocab_txt(const std::filesystem::path& folder, const JsonValue& config) {
  if (!has_bert_class(config)) refuse(config.at("tokenizer_class"));
  if (!config.get_or("do_basic_tokenize", true)) refuse(config.at("do_basic_tokenize"));
  AddedTokens added = read_added_tokens(std::nullopt, config);
  for (const auto& [spelling, value] : read_if_present(folder / "added_tokens.json").members()) {
    added.emplace(value.as<int>(), SpeltToken{{.id = value.as<int>(), .normalized = true}, spelling});
  }
  const std::string path = (folder / "vocab.txt").string();
  const std::string text = read_text_file(path, LineEnds::normalize);
  TokenizerSpec spec;
  spec.vocabulary = vocabulary_with(spellings_by_line(text), take_added_tokens(added, spec), path);
  read_settings(folder, config, spec);
  constexpr std::string_view defaults =
      R"({"unk_token": "[UNK]", "sep_token": "[SEP]", "pad_token": "[PAD]", "cls_token": "[CLS]", "mask_token": "[MASK]"})";
  name_tokens(JsonValue::parse(defaults, path), spec);
  const auto& named = spec.named_tokens;
  use_bert_steps(read_bert_options(config), named.at("cls_token"), named.at("sep_token"), spec);
  spec.model = WordPieceSpec{.unknown = named.at("unk_token")};
  return spec;
}

}  // namespace

std::optional<Tokenizer> load_tokenizer(const std::filesystem::path& folder) {
  const bool has_json = is_present(folder / "tokenizer.json");
  if (!has_json && !is_present(folder / "vocab.txt")) return std::nullopt;
  const JsonValue config = read_if_present(folder / "tokenizer_config.json");
  return Tokenizer(has_json ? read_tokenizer_json(folder, config) : read_vocab_txt(folder, config));
}

}  // namespace treadle
