#include "models/convert_metadata.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/log.h"
#include "io/json.h"
#include "models/module_list.h"
#include "text/chat_template.h"
#include "text/tokenizer/load.h"
#include "text/tokenizer/save_gguf.h"

namespace treadle {
namespace {

/// The version of the block layouts, which has not changed since GGUF began.
constexpr std::uint32_t kQuantizationVersion = 2;

void save_chat_templates(const std::filesystem::path& folder, GgufMetadata& metadata) {
  const std::optional<ChatTemplate> chat = ChatTemplate::from_folder(folder);
  if (!chat) return;
  std::vector<std::string> other_names;
  for (const auto& [name, source] : chat->sources()) {
    if (name != "default") other_names.push_back(name);
    metadata.set(name == "default" ? "tokenizer.chat_template" : "tokenizer.chat_template." + name, source);
  }
  if (!other_names.empty()) metadata.set("tokenizer.chat_templates", other_names);
}

/// A folder lists any number of tokens that end a reply. GGUF has three keys, for those that readers would not find.
void save_end_tokens(const JsonValue& settings, std::int64_t vocabulary, GgufMetadata& metadata) {
  const std::optional<JsonValue> ids = settings.child("eos_token_id");
  if (!ids) return;
  constexpr std::array keys = {"tokenizer.ggml.eos_token_id", "tokenizer.ggml.eot_token_id",
                               "tokenizer.ggml.eom_token_id"};
  const std::optional<Tokenizer> saved = load_tokenizer(GgufFile({metadata.source(), {}}, metadata));
  const std::vector<TokenId> found = saved ? saved->end_tokens() : std::vector<TokenId>();
  for (const int id : ids->is_array() ? ids->as<std::vector<int>>() : std::vector{ids->as<int>()}) {
    const bool keyed = std::ranges::any_of(keys, [&](const char* key) { return metadata.find<int>(key) == id; });
    // An id that the model cannot produce ends nothing.
    if (keyed || std::ranges::count(found, id) > 0 || id < 0 || id >= vocabulary) continue;
    const auto* const unused = std::ranges::find_if(keys, [&](const char* key) { return !metadata.contains(key); });
    if (unused != keys.end()) {
      metadata.set(*unused, static_cast<std::uint32_t>(id));
    } else {
      log(LogLevel::warning, "GGUF has no key left for the end token {} of {}", id, settings.source());
    }
  }
}

void save_sampling(const JsonValue& settings, GgufMetadata& metadata) {
  if (!settings.get_or("do_sample", false)) return;
  metadata.set("general.sampling.temp", settings.get_or("temperature", 1.0F));
  if (const auto top_k = settings.find<std::int32_t>("top_k")) metadata.set("general.sampling.top_k", *top_k);
  for (const auto& [from, to] :
       {std::pair("top_p", "top_p"), {"min_p", "min_p"}, {"repetition_penalty", "penalty_repeat"}}) {
    if (const auto value = settings.find<float>(from)) metadata.set(std::string("general.sampling.") + to, *value);
  }
}

GgufMetadata describe_folder(const std::filesystem::path& folder, const ModelConfig& config) {
  GgufMetadata metadata;
  write_config(config, metadata);
  metadata.set("general.type", "model");
  if (const std::optional<Tokenizer> tokenizer = load_tokenizer(folder)) {
    save_tokenizer(*tokenizer, config.vocabulary, metadata);
  } else {
    log(LogLevel::warning, "{} has no tokenizer.json, so the result will take token ids only", folder.string());
    metadata.set("tokenizer.ggml.model", "none");
  }
  save_chat_templates(folder, metadata);
  const JsonValue json = JsonValue::read(folder / "config.json");
  save_end_tokens(json, config.vocabulary, metadata);
  if (json.contains("text_config")) save_end_tokens(text_settings(json), config.vocabulary, metadata);
  if (std::error_code absent; std::filesystem::exists(folder / "generation_config.json", absent)) {
    const JsonValue settings = JsonValue::read(folder / "generation_config.json");
    save_end_tokens(settings, config.vocabulary, metadata);
    save_sampling(settings, metadata);
  }
  return metadata;
}

}  // namespace

GgufMetadata converted_metadata(const Checkpoint& checkpoint, const Recipe& recipe, std::string_view name) {
  const GgufFile* source = checkpoint.gguf();
  GgufMetadata metadata =
      source != nullptr ? source->metadata() : describe_folder(checkpoint.path(), checkpoint.config());
  if (source == nullptr) save_module_list(checkpoint, metadata);
  for (const std::string& key : metadata.keys()) {
    // These tell how the source was quantised.
    if (key.starts_with("quantize.")) metadata.erase(key);
  }
  if (!metadata.contains("general.name")) metadata.set("general.name", name);
  metadata.set("general.file_type", recipe.file_type);
  metadata.set("general.quantization_version", kQuantizationVersion);
  return metadata;
}

}  // namespace treadle
