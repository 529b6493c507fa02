#include "text/tokenizer/json_models.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "text/tokenizer/json_steps.h"

namespace treadle {
namespace {

using Spellings = std::vector<std::string_view>;

void place(Spellings& by_id, std::string_view spelling, std::int64_t id, const std::string& source) {
  if (id < 0 || std::cmp_greater_equal(id, Vocabulary::kLimit)) {
    fail<FormatError>("{}: the id of token {:?} must be an integer from 0 to {}", source, spelling,
                      Vocabulary::kLimit - 1);
  }
  by_id.resize(std::max(by_id.size(), static_cast<std::size_t>(id) + 1));
  if (!by_id[id].empty() && by_id[id] != spelling) {
    fail<FormatError>("{}: tokens {:?} and {:?} both have id {}", source, by_id[id], spelling, id);
  }
  by_id[id] = spelling;
}

Spellings read_spellings(const JsonValue& table) {
  if (!table.is_object()) table.fail_expecting("an object of tokens and their ids");
  Spellings by_id;
  for (const auto& [spelling, id] : table.json().get_ref<const Json::object_t&>()) {
    place(by_id, spelling, id.is_number_integer() ? id.get<std::int64_t>() : -1, table.source());
  }
  return by_id;
}

Spellings read_scored_spellings(const JsonValue& list, std::vector<double>& scores) {
  if (!list.is_array()) list.fail_expecting("a list of tokens and their scores");
  Spellings by_id;
  for (const Json& entry : list.json()) {
    if (!entry.is_array() || entry.size() != 2 || !entry[0].is_string() || !entry[1].is_number()) {
      fail<FormatError>("{}[{}] must be a token and its score", list.where(), by_id.size());
    }
    by_id.emplace_back(entry[0].get_ref<const std::string&>());
    scores.push_back(entry[1].get<double>());
  }
  return by_id;
}

TokenId read_token(const JsonValue& spelling, const Vocabulary& vocabulary) {
  const std::optional<TokenId> token = vocabulary.find(spelling.as<std::string>());
  if (!token) spelling.fail_expecting("a token of the vocabulary");
  return *token;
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

BpeSpec read_bpe(const JsonValue& model, const Vocabulary& vocabulary) {
  if (model.get_or("dropout", 0.0) != 0) refuse(model.at("dropout"));
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model.get_or<std::string>(key, "").empty()) refuse(model.at(key));
  }
  BpeSpec bpe{.ignore_merges = model.get_or("ignore_merges", false),
              .byte_fallback = model.get_or("byte_fallback", false),
              .fuse_unknown = model.get_or("fuse_unk", false)};
  if (const std::optional<JsonValue> unknown = model.child("unk_token")) bpe.unknown = read_token(*unknown, vocabulary);
  read_merges(model.at("merges"), vocabulary, bpe);
  return bpe;
}

WordPieceSpec read_word_piece(const JsonValue& model, const Vocabulary& vocabulary) {
  return {.unknown = read_token(model.at("unk_token"), vocabulary),
          .continuation = model.get<std::string>("continuing_subword_prefix"),
          .longest_word = model.get<std::int64_t>("max_input_chars_per_word")};
}

/// Old files do not name the type, which then shows in the keys.
std::string type_of(const JsonValue& model) {
  if (model.contains("type")) return model.get<std::string>("type");
  if (model.contains("merges")) return "BPE";
  return model.at("vocab").is_array() ? "Unigram" : "WordPiece";
}

}  // namespace

Vocabulary vocabulary_with(Spellings spellings, const std::map<TokenId, std::string>& added,
                           const std::string& source) {
  for (const auto& [id, spelling] : added) place(spellings, spelling, id, source);
  StringList list;
  for (const std::string_view spelling : spellings) list.push_back(spelling);
  return Vocabulary(std::move(list));
}

void read_model(const JsonValue& model, const std::map<TokenId, std::string>& added, TokenizerSpec& spec) {
  const std::string type = type_of(model);
  if (type == "Unigram") {
    if (model.get_or("byte_fallback", false)) refuse(model.at("byte_fallback"));
    UnigramSpec unigram;
    spec.vocabulary = vocabulary_with(read_scored_spellings(model.at("vocab"), unigram.scores), added, model.source());
    unigram.unknown = model.get<int>("unk_id");
    spec.model = std::move(unigram);
    return;
  }
  if (type != "BPE" && type != "WordPiece") refuse(model.at("type"));
  spec.vocabulary = vocabulary_with(read_spellings(model.at("vocab")), added, model.source());
  if (type == "BPE") {
    spec.model = read_bpe(model, spec.vocabulary);
  } else {
    spec.model = read_word_piece(model, spec.vocabulary);
  }
}

}  // namespace treadle
