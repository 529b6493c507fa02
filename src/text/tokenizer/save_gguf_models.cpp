#include <algorithm>
#include <memory>

#include "base/fail.h"
#include "base/log.h"
#include "text/tokenizer/bert_steps.h"
#include "text/tokenizer/byte_spelling.h"
#include "text/tokenizer/gguf_dialect.h"
#include "text/tokenizer/gguf_models.h"

namespace treadle {
namespace {

void save_merges(const TokenizerSpec& spec, GgufMetadata& metadata) {
  std::vector<std::string> merges;
  for (const BpeSpec::Merge& merge : std::get<BpeSpec>(spec.model).merges) {
    merges.push_back(fmt::format("{} {}", spec.vocabulary[merge.left], spec.vocabulary[merge.right]));
  }
  metadata.set("tokenizer.ggml.merges", merges);
}

void save_byte_level(const TokenizerSpec& spec, GgufMetadata& metadata) {
  // The patterns that stand alone match all of any text, so keeping only their matches is the same as isolating them.
  std::vector<PreTokenizerStep> steps = spec.pre_tokenizer;
  auto* split = steps.size() == 2 ? std::get_if<Split>(steps.data()) : nullptr;
  if (split != nullptr && split->invert && split->behavior == Split::Behavior::removed) *split = {split->pattern};

  const auto table = named_pre_tokenizers();
  const auto named = std::ranges::find_if(table, [&](const NamedPreTokenizer& entry) {
    return entry.ignore_merges == std::get<BpeSpec>(spec.model).ignore_merges && entry.steps() == steps;
  });
  if (named == table.end()) fail_to_save("pre-tokenizer");
  const bool nfc = spec.normalizer == std::vector<NormalizerStep>{NormalForm{}};
  if (!nfc && !spec.normalizer.empty()) fail_to_save("normaliser");
  metadata.set("tokenizer.ggml.model", "gpt2");
  metadata.set("tokenizer.ggml.pre", named->names.front());
  metadata.set("tokenizer.ggml.normalizer.nfc", nfc);
  save_merges(spec, metadata);
}

SpacePrefix find_space_prefix(const TokenizerSpec& spec) {
  std::vector<PreTokenizerStep> steps;
  for (const NormalizerStep& step : spec.normalizer) {
    if (!std::holds_alternative<Prepend>(step) && !std::holds_alternative<Replace>(step)) fail_to_save("normaliser");
    if (const auto* prepend = std::get_if<Prepend>(&step)) steps.emplace_back(*prepend);
    if (const auto* replace = std::get_if<Replace>(&step)) steps.emplace_back(*replace);
  }
  steps.insert(steps.end(), spec.pre_tokenizer.begin(), spec.pre_tokenizer.end());
  // Gemma's splits at spaces, when none is left.
  const PreTokenizerStep idle = Split{Pattern::literal(" "), Split::Behavior::merged_with_previous};
  if (!steps.empty() && steps.back() == idle) steps.pop_back();
  for (const SpacePrefix prefix : {SpacePrefix::never, SpacePrefix::every_piece, SpacePrefix::first_piece}) {
    if (steps == sentencepiece_steps(prefix)) return prefix;
  }
  fail_to_save("pre-tokenizer");
}

/// Scores let any two tokens that spell a third be joined. The merges of a SentencePiece model list every such pair,
/// but those of a model from another trainer may not.
void warn_of_unlisted_merges(const TokenizerSpec& spec) {
  const auto& model = std::get<BpeSpec>(spec.model);
  if (!model.scores.empty()) return;
  std::vector<bool> added(spec.vocabulary.size());
  for (const AddedToken& token : spec.added_tokens) added[token.id] = true;
  std::size_t pairs = 0;
  for (TokenId token = 0; token < spec.vocabulary.size(); ++token) {
    const std::string_view spelling = spec.vocabulary[token];
    if (added[token] || from_byte_token(spelling)) continue;
    for (std::size_t cut = 1; cut < spelling.size(); ++cut) {
      if (spec.vocabulary.find(spelling.substr(0, cut)) && spec.vocabulary.find(spelling.substr(cut))) ++pairs;
    }
  }
  if (pairs <= model.merges.size()) return;
  log(LogLevel::warning, "GGUF's scores allow {} merges that this tokenizer lacks, so some text may give other tokens",
      pairs - model.merges.size());
}

/// Readers of Gemma 4's kind cut text at the ends of lines before they merge.
bool merges_across_lines(const TokenizerSpec& spec) {
  return std::ranges::any_of(std::get<BpeSpec>(spec.model).merges, [&](const BpeSpec::Merge& merge) {
    return spec.vocabulary[merge.left].ends_with('\n') != spec.vocabulary[merge.right].starts_with('\n');
  });
}

void save_sentencepiece(const TokenizerSpec& spec, std::int64_t rows, GgufMetadata& metadata) {
  const auto& model = std::get<BpeSpec>(spec.model);
  const SpacePrefix prefix = find_space_prefix(spec);
  if (model.ignore_merges) fail_to_save("ignore_merges");
  metadata.set("tokenizer.ggml.add_space_prefix", prefix != SpacePrefix::never);
  const bool is_gemma4 = metadata.get_or<std::string_view>("general.architecture", "") == "gemma4";
  if (is_gemma4 && prefix == SpacePrefix::never && model.scores.empty() && !merges_across_lines(spec)) {
    metadata.set("tokenizer.ggml.model", "gemma4");
    return save_merges(spec, metadata);
  }
  warn_of_unlisted_merges(spec);

  // The merges were listed in the order of their results' scores, so a token's first merge gives its score back.
  std::vector<float> scores = model.scores;
  scores.resize(rows, -1e9F);
  for (std::size_t rank = model.merges.size(); rank-- > 0;)
    scores[model.merges[rank].result] = -static_cast<float>(rank);
  metadata.set("tokenizer.ggml.model", "llama");
  metadata.set("tokenizer.ggml.pre", "default");
  if (prefix == SpacePrefix::first_piece) metadata.set("tokenizer.ggml.metaspace.prepend_scheme", "first");
  metadata.set("tokenizer.ggml.scores", scores);
}

void save_word_piece(const TokenizerSpec& spec, GgufMetadata& metadata) {
  const auto& model = std::get<WordPieceSpec>(spec.model);
  const std::optional<BertOptions> options = find_bert_options(spec.normalizer);
  if (!options || !options->clean || !options->isolate_chinese) fail_to_save("normaliser");
  if (spec.pre_tokenizer != std::vector<PreTokenizerStep>{bert_pre_tokenizer()}) fail_to_save("pre-tokenizer");
  if (model.continuation != WordPieceSpec().continuation) fail_to_save("continuing_subword_prefix");
  if (model.longest_word != WordPieceSpec().longest_word) fail_to_save("max_input_chars_per_word");
  if (spec.prefix.empty() || spec.suffix.empty()) fail_to_save("post-processor");
  metadata.set("tokenizer.ggml.model", "bert");
  metadata.set("tokenizer.ggml.pre", "default");
  metadata.set("tokenizer.ggml.normalizer.lowercase", options->lowercase);
  metadata.set("tokenizer.ggml.normalizer.strip_accents", options->strip_accents);
}

void save_character_map(const CharacterMap& map, GgufMetadata& metadata) {
  const auto table = std::make_shared<const std::string>(map.table());
  metadata.set("tokenizer.ggml.precompiled_charsmap", GgufValue{.type = GgufType::u8,
                                                                .is_array = true,
                                                                .count = std::ssize(*table),
                                                                .encoded = std::as_bytes(std::span(*table)),
                                                                .owner = table});
}

/// Whether this is one of the steps by which converters have imitated SentencePiece's dropping of extra spaces.
bool drops_spaces(const NormalizerStep& step) {
  const std::vector<NormalizerStep> known = {Replace{Pattern::regex(" {2,}"), " "},
                                             Replace{Pattern::regex(" {2,}"), kMetaSpace},
                                             Replace{Pattern::regex(kTrailingSpacePattern), ""}};
  return std::ranges::count(known, step) > 0;
}

void save_unigram(const TokenizerSpec& spec, std::int64_t rows, GgufMetadata& metadata) {
  std::span<const NormalizerStep> rest = spec.normalizer;
  if (const auto* map = rest.empty() ? nullptr : std::get_if<CharacterMap>(rest.data())) {
    save_character_map(*map, metadata);
    rest = rest.subspan(1);
  }
  if (!std::ranges::all_of(rest, drops_spaces)) fail_to_save("normaliser");
  const bool splits_at_spaces = spec.pre_tokenizer == unigram_steps(true, true);
  const bool space_prefix = splits_at_spaces || spec.pre_tokenizer == unigram_steps(true, false);
  if (!space_prefix && (!rest.empty() || spec.pre_tokenizer != unigram_steps(false, false))) {
    fail_to_save("pre-tokenizer");
  }
  if (!rest.empty() && !splits_at_spaces) {
    log(LogLevel::warning,
        "GGUF drops a space before an added token or the end, for which this tokenizer may give a token");
  }
  const std::vector<double>& exact = std::get<UnigramSpec>(spec.model).scores;
  std::vector<float> scores(exact.begin(), exact.end());
  scores.resize(rows, -1e4F);
  metadata.set("tokenizer.ggml.model", "t5");
  metadata.set("tokenizer.ggml.pre", "default");
  metadata.set("tokenizer.ggml.add_space_prefix", space_prefix);
  metadata.set("tokenizer.ggml.remove_extra_whitespaces", splits_at_spaces || !rest.empty());
  metadata.set("tokenizer.ggml.scores", scores);
}

}  // namespace

void fail_to_save(std::string_view part) {
  fail<UnsupportedError>("GGUF has no way to describe this tokenizer's {}. Run the model from its folder.", part);
}

void save_model(const TokenizerSpec& spec, std::int64_t rows, GgufMetadata& metadata) {
  if (std::holds_alternative<WordPieceSpec>(spec.model)) {
    save_word_piece(spec, metadata);
  } else if (std::holds_alternative<UnigramSpec>(spec.model)) {
    save_unigram(spec, rows, metadata);
  } else if (std::get<BpeSpec>(spec.model).byte_fallback) {
    save_sentencepiece(spec, rows, metadata);
  } else {
    save_byte_level(spec, metadata);
  }
}

}  // namespace treadle
