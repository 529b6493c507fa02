#include "text/chat_template.h"

#include <map>

#include "base/fail.h"
#include "base/files.h"
#include "io/gguf.h"
#include "io/json.h"
#include "text/chat_request.h"
#include "text/jinja/template.h"

namespace treadle {
namespace {

namespace fs = std::filesystem;

struct Source {
  std::string text;
  /// Where it came from, for errors.
  std::string place;
};

/// A model's templates by name. Most have only "default".
using Sources = std::map<std::string, Source>;

std::optional<JsonValue> read_if_present(const fs::path& path) {
  std::error_code absent;
  return fs::exists(path, absent) ? std::optional(JsonValue::read(path)) : std::nullopt;
}

Sources sources_in_files(const fs::path& folder) {
  Sources sources;
  std::error_code absent;
  const auto add = [&](const std::string& name, const fs::path& path) {
    if (!fs::exists(path, absent)) return;
    sources[name] = {read_text_file(path, LineEnds::keep, 4 * jinja::kMaxSourceBytes), path.string()};
  };
  add("default", folder / "chat_template.jinja");
  for (const fs::directory_entry& entry : fs::directory_iterator(folder / "additional_chat_templates", absent)) {
    if (entry.path().extension() == ".jinja") add(entry.path().stem().string(), entry.path());
  }
  return sources;
}

/// `chat_template` is a string, a list of {"name", "template"}, or an object of templates by name.
Sources sources_in_json(const std::optional<JsonValue>& document) {
  const std::optional<JsonValue> field = document ? document->child("chat_template") : std::nullopt;
  Sources sources;
  const auto add = [&](const std::string& name, const JsonValue& text) {
    sources[name] = {text.as<std::string>(), text.where()};
  };
  if (!field) return sources;
  if (field->is_array()) {
    for (const JsonValue& entry : field->elements()) add(entry.get<std::string>("name"), entry.at("template"));
  } else if (field->is_object()) {
    for (const auto& [name, text] : field->members()) add(name, text);
  } else {
    add("default", *field);
  }
  return sources;
}

/// A token is written as its text, or as an object with that in `content`. Settings such as `add_bos_token` are
/// neither.
void add_special_tokens(const std::optional<JsonValue>& document, SpecialTokenTexts& tokens) {
  if (!document) return;
  for (const auto& [name, value] : document->members()) {
    if (!name.ends_with("_token")) continue;
    if (value.is_string()) tokens.emplace_back(name, value.as<std::string>());
    if (value.is_object() && value.contains("content")) tokens.emplace_back(name, value.get<std::string>("content"));
  }
}

std::tm local_time() {
  const std::time_t now = std::time(nullptr);
  std::tm time{};
  localtime_r(&now, &time);
  return time;
}

}  // namespace

struct ChatTemplate::Variants {
  /// Only the default is parsed now, so that a fault in a template which is never chosen does no harm.
  explicit Variants(Sources all, SpecialTokenTexts special = {}) : sources(std::move(all)), tokens(std::move(special)) {
    if (const auto found = sources.find("default"); found != sources.end()) {
      parsed_default.emplace(found->second.text, found->second.place);
    }
  }

  const Sources::value_type& choose(const ChatRequest& request) const {
    const bool for_tools = request.has_tools() && sources.contains("tool_use");
    const std::string name = request.template_name().value_or(for_tools ? "tool_use" : "default");
    if (const auto found = sources.find(name); found != sources.end()) return *found;
    std::string names;
    for (const auto& entry : sources) names += (names.empty() ? "" : ", ") + entry.first;
    fail<ValueError>("there is no chat template named '{}': set \"chat_template\" in the request to one of {}",
                     printable(name), printable(names));
  }

  Sources sources;
  SpecialTokenTexts tokens;
  std::optional<jinja::Template> parsed_default;
};

ChatTemplate::ChatTemplate(std::shared_ptr<const Variants> variants) : variants_(std::move(variants)) {}

ChatTemplate::ChatTemplate(std::string_view source, std::string name)
    : variants_(std::make_shared<Variants>(Sources{{"default", {std::string(source), std::move(name)}}})) {}

std::optional<ChatTemplate> ChatTemplate::from_folder(const fs::path& folder) {
  const std::optional<JsonValue> config = read_if_present(folder / "tokenizer_config.json");
  Sources sources = sources_in_files(folder);
  if (sources.empty()) sources = sources_in_json(read_if_present(folder / "chat_template.json"));
  if (sources.empty()) sources = sources_in_json(config);
  if (sources.empty()) return std::nullopt;

  SpecialTokenTexts tokens;
  add_special_tokens(config, tokens);
  // transformers reads this file only for tokenizers that were saved before their config listed the added tokens.
  if (!config || !config->contains("added_tokens_decoder")) {
    add_special_tokens(read_if_present(folder / "special_tokens_map.json"), tokens);
  }
  return ChatTemplate(std::make_shared<Variants>(std::move(sources), std::move(tokens)));
}

std::optional<ChatTemplate> ChatTemplate::from_gguf(const GgufFile& file) {
  constexpr std::string_view default_key = "tokenizer.chat_template";
  constexpr std::string_view named_prefix = "tokenizer.chat_template.";
  const GgufMetadata& metadata = file.metadata();
  Sources sources;
  for (const std::string& key : metadata.keys()) {
    if (key != default_key && !key.starts_with(named_prefix)) continue;
    sources[key == default_key ? "default" : key.substr(named_prefix.size())] = {
        metadata.get<std::string>(key), fmt::format("{}: {}", metadata.source(), printable(key))};
  }
  if (sources.empty()) return std::nullopt;
  return ChatTemplate(std::make_shared<Variants>(std::move(sources)));
}

std::map<std::string, std::string> ChatTemplate::sources() const {
  std::map<std::string, std::string> texts;
  for (const auto& [name, source] : variants_->sources) texts.emplace(name, source.text);
  return texts;
}

MarkedText ChatTemplate::render(const Json& request, const ChatDefaults& defaults) const {
  const ChatRequest chat(request);
  const auto& [name, source] = variants_->choose(chat);
  if (!chat.has_messages() && source.text.find("messages") != std::string::npos) {
    fail<ValueError>("the request needs \"messages\", with at least one message");
  }
  SpecialTokenTexts tokens = variants_->tokens;
  if (!defaults.bos_token.empty()) tokens.emplace_back("bos_token", defaults.bos_token);
  if (!defaults.eos_token.empty()) tokens.emplace_back("eos_token", defaults.eos_token);

  const jinja::Template parsed =
      name == "default" ? *variants_->parsed_default : jinja::Template(source.text, source.place);
  return chat.finish(
      parsed.render([&] { return chat.variables(tokens); }, defaults.now ? *defaults.now : local_time()));
}

MarkedText ChatTemplate::render_messages(std::span<const ChatMessage> messages, const ChatDefaults& defaults,
                                         bool add_generation_prompt) const {
  return render(ChatRequest::describe(messages, add_generation_prompt).json(), defaults);
}

}  // namespace treadle
