#include "text/tokenizer/json_steps.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/files.h"
#include "text/tokenizer/bert_steps.h"

namespace treadle {
namespace {

/// The pre-tokenizer recurses once for each step.
constexpr std::size_t kMaxParts = 64;

std::string type_of(const JsonValue& part) { return part.get<std::string>("type"); }

/// The parts of a stage, with each Sequence opened. `list_key` is where a Sequence of this stage keeps them.
std::vector<JsonValue> parts_of(const std::optional<JsonValue>& stage, std::string_view list_key) {
  if (!stage) return {};
  if (type_of(*stage) != "Sequence") return {*stage};
  std::vector<JsonValue> parts;
  for (const JsonValue& element : stage->at(list_key).elements()) {
    for (JsonValue& part : parts_of(element, list_key)) parts.push_back(std::move(part));
    if (parts.size() > kMaxParts) fail<LimitError>("{} has more than {} parts", stage->where(), kMaxParts);
  }
  return parts;
}

Pattern read_pattern(const JsonValue& part) {
  const JsonValue pattern = part.at("pattern");
  if (pattern.contains("String")) return Pattern::literal(pattern.get<std::string>("String"));
  return Pattern::regex(pattern.get<std::string>("Regex"));
}

Replace read_replace(const JsonValue& part) { return {read_pattern(part), part.get<std::string>("content")}; }

Split::Behavior read_behavior(const JsonValue& value) {
  const auto name = value.as<std::string>();
  if (name == "Isolated") return Split::Behavior::isolated;
  if (name == "Removed") return Split::Behavior::removed;
  if (name == "MergedWithPrevious") return Split::Behavior::merged_with_previous;
  if (name == "MergedWithNext") return Split::Behavior::merged_with_next;
  if (name == "Contiguous") return Split::Behavior::contiguous;
  refuse(value);
}

/// "always", "first" or "never". Older files have only a flag.
std::string read_prepend_scheme(const JsonValue& metaspace) {
  if (!metaspace.get_or("add_prefix_space", true)) return "never";
  auto scheme = metaspace.get_or<std::string>("prepend_scheme", "always");
  if (scheme != "always" && scheme != "first" && scheme != "never") refuse(metaspace.at("prepend_scheme"));
  return scheme;
}

std::string read_base64(const JsonValue& value) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  auto text = value.as<std::string>();
  text.erase(text.find_last_not_of('=') + 1);
  std::string bytes;
  std::size_t bits = 0;
  unsigned count = 0;
  for (const char character : text) {
    const std::size_t digit = digits.find(character);
    if (digit == std::string_view::npos) fail<FormatError>("{} is not base64", value.where());
    bits = bits << 6U | digit;
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count & 0xFFU);
  }
  return bytes;
}

std::vector<NormalizerStep> read_normalizer(const JsonValue& part) {
  const std::string type = type_of(part);
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    return {NormalForm{.compose = type.ends_with('C'), .compatibility = type.starts_with("NFK")}};
  }
  if (type == "Prepend") return {Prepend{part.get<std::string>("prepend")}};
  if (type == "Replace") return {read_replace(part)};
  if (type == "Lowercase") return {CharacterRule::lowercase};
  if (type == "Precompiled") return {CharacterMap(read_base64(part.at("precompiled_charsmap")))};
  if (type == "Strip") {
    std::vector<NormalizerStep> steps;
    if (part.get<bool>("strip_left")) steps.emplace_back(Replace{Pattern::regex(kLeadingSpacePattern), ""});
    if (part.get<bool>("strip_right")) steps.emplace_back(Replace{Pattern::regex(kTrailingSpacePattern), ""});
    return steps;
  }
  if (type != "BertNormalizer") refuse(part.at("type"));
  const bool lowercase = part.get<bool>("lowercase");
  return bert_normalizer({.clean = part.get<bool>("clean_text"),
                          .isolate_chinese = part.get<bool>("handle_chinese_chars"),
                          .strip_accents = part.get_or("strip_accents", lowercase),
                          .lowercase = lowercase});
}

void read_pre_tokenizer(const JsonValue& part, std::vector<PreTokenizerStep>& steps) {
  const std::string type = type_of(part);
  if (type == "Split") {
    steps.emplace_back(Split{read_pattern(part), read_behavior(part.at("behavior")), part.get_or("invert", false)});
  } else if (type == "WhitespaceSplit") {
    steps.emplace_back(Split{Pattern::regex(kSpacePattern), Split::Behavior::removed});
  } else if (type == "Whitespace") {
    steps.emplace_back(
        Split{Pattern::regex(R"([\w\p{Join_Control}]+|[^\w\p{Join_Control}\s]+)"), Split::Behavior::removed, true});
  } else if (type == "BertPreTokenizer") {
    steps.emplace_back(bert_pre_tokenizer());
  } else if (type == "Digits") {
    const auto behavior = part.get<bool>("individual_digits") ? Split::Behavior::isolated : Split::Behavior::contiguous;
    steps.emplace_back(Split{Pattern::regex(kDigitPattern), behavior});
  } else if (type == "ByteLevel") {
    if (part.get<bool>("add_prefix_space")) steps.emplace_back(Prepend{.prefix = " ", .unless_present = true});
    if (part.get_or("use_regex", true)) steps.emplace_back(Split{Pattern::regex(kGpt2Pattern)});
    steps.emplace_back(ByteAlphabet{});
  } else if (type == "Metaspace") {
    const auto space = part.get<std::string>("replacement");
    const std::string scheme = read_prepend_scheme(part);
    steps.emplace_back(Replace{Pattern::literal(" "), space});
    if (scheme != "never") {
      steps.emplace_back(Prepend{.prefix = space, .unless_present = true, .first_piece_only = scheme == "first"});
    }
    if (part.get_or("split", true))
      steps.emplace_back(Split{Pattern::literal(space), Split::Behavior::merged_with_next});
  } else {
    refuse(part.at("type"));
  }
}

/// The template under `key`, which must hold each of its `texts` texts once.
std::vector<PairPart> read_template(const JsonValue& processor, std::string_view key, int texts) {
  using enum PairPart::Kind;
  std::vector<PairPart> parts;
  for (const JsonValue& item : processor.at(key).elements()) {
    const bool is_text = item.contains("Sequence");
    const JsonValue piece = item.at(is_text ? "Sequence" : "SpecialToken");
    const auto name = piece.get<std::string>("id");
    PairPart part{.segment = piece.get_or("type_id", 0)};
    if (part.segment < 0 || (texts == 1 && part.segment != 0)) refuse(piece.at("type_id"));
    if (is_text) {
      part.kind = name == "A" ? first_text : second_text;
    } else {
      part.tokens = processor.at("special_tokens").at(name).get<std::vector<int>>("ids");
    }
    parts.push_back(std::move(part));
  }
  const auto count = [&](PairPart::Kind kind) { return std::ranges::count(parts, kind, &PairPart::kind); };
  if (count(first_text) != 1 || count(second_text) != texts - 1) refuse(processor.at(key));
  return parts;
}

/// Of a pair such as ["[CLS]", 101].
TokenId read_id(const JsonValue& token) {
  const std::vector<JsonValue> pair = token.elements();
  if (pair.size() != 2) token.fail_expecting("a token and its id");
  return pair[1].as<int>();
}

void read_post_processor(const JsonValue& part, TokenizerSpec& spec) {
  const std::string type = type_of(part);
  // A ByteLevel post-processor only trims the offsets of tokens, which treadle leaves whole.
  if (type == "ByteLevel") return;
  if (!spec.prefix.empty() || !spec.suffix.empty()) {
    fail<UnsupportedError>("{} is a second post-processor that adds tokens, and treadle supports one", part.where());
  }
  if (type == "BertProcessing" || type == "RobertaProcessing") {
    spec.prefix = {read_id(part.at("cls"))};
    spec.suffix = {read_id(part.at("sep"))};
    spec.pair = pair_parts(spec, type == "BertProcessing" ? PairStyle::bert : PairStyle::roberta);
    return;
  }
  if (type != "TemplateProcessing") refuse(part.at("type"));
  std::vector<TokenId>* side = &spec.prefix;
  for (const PairPart& each : read_template(part, "single", 1)) {
    if (each.kind == PairPart::Kind::first_text) side = &spec.suffix;
    side->insert(side->end(), each.tokens.begin(), each.tokens.end());
  }
  // Some files of models that never take a pair leave its template empty.
  const bool has_pair = part.contains("pair") && !part.at("pair").elements().empty();
  spec.pair = has_pair ? read_template(part, "pair", 2) : std::vector<PairPart>();
}

/// Tokens are decoded one at a time, for streaming. Once a part has fused them into one text, the only work that can
/// still be done in that way is to strip a space from its start.
void read_decoder(const std::vector<JsonValue>& parts, TokenizerSpec& spec) {
  bool fused = false;
  for (const JsonValue& part : parts) {
    const std::string type = type_of(part);
    if (type == "Fuse") {
      fused = true;
    } else if (type == "Strip" && fused) {
      const int start = part.get<int>("start");
      if (part.get<std::string>("content") != " " || start > 1 || part.get<int>("stop") != 0) refuse(part);
      spec.strip_first_space = start == 1;
    } else if (type == "ByteLevel" && !fused) {
      spec.decoder.emplace_back(ByteAlphabet{});
      fused = true;
    } else if (type == "ByteFallback" && !fused) {
      spec.decoder.emplace_back(ByteTokens{});
    } else if (type == "Replace" && !fused) {
      spec.decoder.emplace_back(read_replace(part));
    } else if (type == "WordPiece" && parts.size() == 1) {
      spec.decoder = word_piece_decoder(part.get<std::string>("prefix"), part.get<bool>("cleanup"));
      spec.strip_first_space = true;
    } else if (type == "Metaspace" && !fused) {
      spec.decoder.emplace_back(Replace{Pattern::literal(part.get<std::string>("replacement")), " "});
      spec.strip_first_space = read_prepend_scheme(part) != "never";
    } else {
      refuse(part.at("type"));
    }
  }
}

}  // namespace

void refuse(const JsonValue& value) {
  fail<UnsupportedError>("{} is {}, which treadle does not support", value.where(), printable(value.dump()));
}

void read_steps(const JsonValue& document, TokenizerSpec& spec) {
  for (const JsonValue& part : parts_of(document.child("normalizer"), "normalizers")) {
    for (NormalizerStep& step : read_normalizer(part)) spec.normalizer.push_back(std::move(step));
  }
  for (const JsonValue& part : parts_of(document.child("pre_tokenizer"), "pretokenizers")) {
    read_pre_tokenizer(part, spec.pre_tokenizer);
  }
  for (const JsonValue& part : parts_of(document.child("post_processor"), "processors")) {
    read_post_processor(part, spec);
  }
  read_decoder(parts_of(document.child("decoder"), "decoders"), spec);
  if (!document.contains("decoder")) {
    // Tokens are then joined by spaces.
    spec.decoder.emplace_back(Prepend{" "});
    spec.strip_first_space = true;
  }
}

}  // namespace treadle
