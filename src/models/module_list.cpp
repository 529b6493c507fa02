#include "models/module_list.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/files.h"
#include "base/log.h"
#include "models/module_files.h"
#include "models/module_layers.h"
#include "models/settings.h"
#include "treadle/layers.h"

namespace treadle {
namespace {

constexpr const char* kListName = "modules.json";

struct PoolingName {
  Pooling pooling;
  std::string_view name;
  /// Older files have a switch for each, and join the results in the order of this table.
  std::string_view old_switch;
  /// GGUF's `pooling_type`, or -1.
  int gguf = -1;
};

constexpr std::array<PoolingName, 6> kPoolings{{
    {Pooling::cls, "cls", "pooling_mode_cls_token", 2},
    {Pooling::max, "max", "pooling_mode_max_tokens"},
    {Pooling::mean, "mean", "pooling_mode_mean_tokens", 1},
    {Pooling::sum_over_root, "mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
    {Pooling::weighted_mean, "weightedmean", "pooling_mode_weightedmean_tokens"},
    {Pooling::last, "lasttoken", "pooling_mode_lasttoken", 3},
}};
constexpr int kGgufNone = 0;
constexpr int kGgufRank = 4;

std::string pooling_key(const ModelConfig& config) {
  return fmt::format("{}.pooling_type", config.family->architecture());
}

class Reader {
 public:
  Reader(const Checkpoint& checkpoint, GgufMetadata* copy, Device& host)
      : checkpoint_(checkpoint), config_(checkpoint.config()), files_(checkpoint, copy), host_(host) {}

  ModuleList read(std::optional<Pooling> wanted) {
    const std::optional<JsonValue> modules = files_.find(kListName);
    const std::optional<JsonValue> general = modules ? files_.find("config_sentence_transformers.json") : std::nullopt;
    list_.max_tokens = config_.context;
    read_text_settings(modules ? files_.find("sentence_bert_config.json") : std::nullopt);
    if (general) read_prompts(*general);

    if (wanted == Pooling::rank) {
      set_pooling({Pooling::cls});
      add_ranking_head(list_, checkpoint_, files_, general, host_);
      return list_;
    }
    const std::vector<JsonValue> entries = modules ? modules->elements() : std::vector<JsonValue>();
    for (std::size_t index = 0; index < entries.size(); ++index) read_module(entries[index], index, wanted);
    if (list_.dimensions == 0) set_pooling({wanted ? *wanted : default_pooling()});
    if (general && general->contains("truncate_dim") && !list_.pooling.empty()) {
      list_.dimensions = std::min(list_.dimensions, read_size(*general, "truncate_dim"));
      add([width = list_.dimensions](const Tensor& x) { return slice(x, 1, 0, width); });
      only_pools_ = false;
    }
    return list_;
  }

  /// Whether all that was read comes down to a pooling and a normalisation.
  bool only_pools() const { return only_pools_; }

 private:
  void add(std::function<Tensor(const Tensor&)> module) { list_.modules.push_back(std::move(module)); }

  void set_pooling(std::vector<Pooling> pooling) {
    list_.dimensions = config_.width * std::ssize(pooling);
    std::erase(pooling, Pooling::none);
    list_.pooling = std::move(pooling);
  }

  Pooling default_pooling() const {
    const GgufFile* file = checkpoint_.gguf();
    const int type = file != nullptr ? file->metadata().get_or(pooling_key(config_), kGgufRank) : kGgufRank;
    if (type == kGgufNone) return Pooling::none;
    if (const auto* known = std::ranges::find(kPoolings, type, &PoolingName::gguf);
        type > 0 && known != kPoolings.end()) {
      return known->pooling;
    }
    if (type != kGgufRank) file->metadata().fail_expecting(pooling_key(config_), "from 0 to 4");
    const bool is_encoder = config_.family->structure == Structure::encoder;
    log(LogLevel::info, "{} does not say how to pool, so it takes {}", checkpoint_.path().string(),
        is_encoder ? "the mean" : "the last token");
    return is_encoder ? Pooling::mean : Pooling::last;
  }

  void read_text_settings(const std::optional<JsonValue>& json) {
    if (json && json->contains("max_seq_length")) {
      list_.max_tokens = std::min(config_.context, read_size(*json, "max_seq_length", {}, kLongestContext));
    } else if (const std::optional<JsonValue> tokenizer = files_.find("tokenizer_config.json")) {
      // A tokenizer with no limit says 1e30.
      const double most = tokenizer->get_or("model_max_length", 0.0);
      if (most >= 1 && most < static_cast<double>(config_.context)) list_.max_tokens = static_cast<std::int64_t>(most);
    }
    if (!json) return;
    list_.lower_case = json->get_or("do_lower_case", false);
    only_pools_ = only_pools_ && !list_.lower_case;
    for (const auto& [key, value] : json->members()) {
      const std::string text = value.dump();
      if (key == "max_seq_length" || key == "do_lower_case" || key == "unpad_inputs") continue;
      if (key == "transformer_task") {
        if (text != R"("feature-extraction")" && text != R"("sequence-classification")") {
          refuse(value, "feature-extraction and sequence-classification");
        }
      } else if (key == "module_output_name") {
        if (text != R"("token_embeddings")" && text != R"("scores")") refuse(value, "token_embeddings and scores");
      } else if (key == "modality_config") {
        if (value.contains("message")) refuse(value.at("message"), "plain text, with no chat template");
        allow_only(value.at("text"), "method", R"("forward")");
      } else if (!value.is_null() && text != "{}") {
        refuse(value, "its default");
      }
    }
  }

  void read_prompts(const JsonValue& json) {
    if (const std::optional<JsonValue> prompts = json.child("prompts")) {
      for (const auto& [name, text] : prompts->members())
        list_.prompts[name] = text.is_null() ? "" : text.as<std::string>();
    }
    if (const std::optional<JsonValue> name = json.child("default_prompt_name")) {
      const auto found = list_.prompts.find(name->as<std::string>());
      if (found == list_.prompts.end()) name->fail_expecting("the name of one of the prompts");
      list_.default_prompt = found->second;
      only_pools_ = only_pools_ && list_.default_prompt.empty();
    }
  }

  void read_module(const JsonValue& entry, std::size_t index, std::optional<Pooling> wanted) {
    const std::string kind = class_of(entry.at("type"), "sentence_transformers.");
    const auto folder = entry.get<std::string>("path");
    if (index == 0) {
      if (kind != "Transformer") refuse(entry.at("type"), "a Transformer as the first module");
      if (!folder.empty()) refuse(entry.at("path"), "a Transformer in the model's own folder");
      return;
    }
    if (!stays_inside_folder(folder)) entry.at("path").fail_expecting("a folder of the model");
    const std::string settings = folder + "/config.json";
    if (index == 1) {
      if (kind != "Pooling") refuse(entry.at("type"), "a Pooling as the second module");
      const JsonValue json = files_.read(settings);
      list_.pools_prompt = json.get_or("include_prompt", true);
      set_pooling(wanted ? std::vector{*wanted} : read_pooling(json));
      return;
    }
    if (kind != "Dense" && kind != "Normalize" && kind != "LayerNorm" && kind != "Dropout") {
      refuse(entry.at("type"), "Dense, Normalize, LayerNorm and Dropout after the pooling");
    }
    if (const std::optional<JsonValue> json = files_.find(settings)) {
      for (const char* key : {"module_input_name", "module_output_name"})
        allow_only(*json, key, R"("sentence_embedding")");
    }
    if (wanted == Pooling::none || kind == "Dropout") return;
    if (kind == "Normalize") return add([](const Tensor& x) { return l2_norm(x, 1e-12F); });
    only_pools_ = false;
    if (kind == "Dense") return add_dense(list_, files_, folder, files_.read(settings), host_);
    add_layer_norm(list_, files_, folder, host_);
  }

  static std::vector<Pooling> read_pooling(const JsonValue& json) {
    std::vector<Pooling> pooling;
    if (const std::optional<JsonValue> modes = json.child("pooling_mode")) {
      for (const JsonValue& mode : modes->is_array() ? modes->elements() : std::vector{*modes}) {
        const auto* known = std::ranges::find(kPoolings, mode.as<std::string>(), &PoolingName::name);
        if (known == kPoolings.end()) refuse(mode, "cls, max, mean, mean_sqrt_len_tokens, weightedmean and lasttoken");
        pooling.push_back(known->pooling);
      }
    } else {
      for (const PoolingName& each : kPoolings) {
        if (json.get_or(each.old_switch, false)) pooling.push_back(each.pooling);
      }
    }
    return pooling.empty() ? std::vector{Pooling::mean} : pooling;
  }

  const Checkpoint& checkpoint_;
  const ModelConfig& config_;
  ModuleFiles files_;
  Device& host_;
  ModuleList list_;
  bool only_pools_ = true;
};

}  // namespace

ModuleList read_module_list(const Checkpoint& checkpoint, std::optional<Pooling> pooling, Device& host) {
  return Reader(checkpoint, nullptr, host).read(pooling);
}

bool says_how_to_pool(const Checkpoint& checkpoint) {
  if (const GgufFile* file = checkpoint.gguf()) return file->metadata().contains(pooling_key(checkpoint.config()));
  std::error_code unknown;
  return std::filesystem::exists(checkpoint.path() / kListName, unknown);
}

void save_module_list(const Checkpoint& folder, GgufMetadata& metadata) {
  const ModelConfig& config = folder.config();
  const auto set_type = [&](int type) { metadata.set(pooling_key(config), static_cast<std::uint32_t>(type)); };
  Reader reader(folder, &metadata, cpu());
  if (has_ranking_head(config)) {
    reader.read(Pooling::rank);
    return set_type(kGgufRank);
  }
  if (!ModuleFiles(folder).find(kListName)) return;
  const ModuleList list = reader.read({});
  const int type = std::ranges::find(kPoolings, list.pooling.front(), &PoolingName::pooling)->gguf;
  if (type > 0) set_type(type);
  if (type < 0 || list.pooling.size() > 1 || !reader.only_pools()) {
    log(LogLevel::warning, "llama.cpp follows only a part of the module list, so its embeddings will differ");
  }
}

}  // namespace treadle
