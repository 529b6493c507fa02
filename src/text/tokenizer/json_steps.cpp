#include "text/tokenizer/json_steps.h"

#include <utility>

#include "base/fail.h"
#include "base/files.h"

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

NormalizerStep read_normalizer(const JsonValue& part) {
  const std::string type = type_of(part);
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    return NormalForm{.compose = type.ends_with('C'), .compatibility = type.starts_with("NFK")};
  }
  if (type == "Prepend") return Prepend{part.get<std::string>("prepend")};
  if (type == "Replace") return read_replace(part);
  refuse(part.at("type"));
}

void read_pre_tokenizer(const JsonValue& part, std::vector<PreTokenizerStep>& steps) {
  const std::string type = type_of(part);
  if (type == "Split") {
    steps.emplace_back(Split{read_pattern(part), read_behavior(part.at("behavior")), part.get_or("invert", false)});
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

void read_post_processor(const JsonValue& part, TokenizerSpec& spec) {
  // A ByteLevel post-processor changes only the offsets of tokens, which treadle does not report.
  if (type_of(part) == "ByteLevel") return;
  if (type_of(part) != "TemplateProcessing") refuse(part.at("type"));
  std::vector<TokenId> prefix;
  int sequences = 0;
  for (const JsonValue& item : part.at("single").elements()) {
    if (item.contains("Sequence")) {
      ++sequences;
      continue;
    }
    const auto name = item.at("SpecialToken").get<std::string>("id");
    const auto ids = part.at("special_tokens").at(name).get<std::vector<int>>("ids");
    std::vector<TokenId>& side = sequences == 0 ? prefix : spec.suffix;
    side.insert(side.end(), ids.begin(), ids.end());
  }
  if (sequences != 1) refuse(part.at("single"));
  spec.prefix.insert(spec.prefix.begin(), prefix.begin(), prefix.end());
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
    spec.normalizer.push_back(read_normalizer(part));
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
