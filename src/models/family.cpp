#include "models/family.h"

#include <algorithm>
#include <set>
#include <string>

#include "base/fail.h"
#include "io/gguf.h"

namespace treadle {
namespace {

[[noreturn]] void refuse_architecture(std::string_view name, std::string_view source,
                                      const std::set<std::string_view>& known) {
  std::string list;
  for (const std::string_view each : known) list += fmt::format("{}{}", list.empty() ? "" : ", ", each);
  fail<UnsupportedError>("{} has the architecture \"{:.80}\", which treadle does not know. It knows {}", source, name,
                         list);
}

}  // namespace

std::span<const Family> all_families() {
  static const std::vector<Family> families{
      bert_family(),           distilbert_family(), gemma2_family(),  gemma3_family(),     gemma4_family(),
      gemma4_unified_family(), gpt2_family(),       llama_family(),   mamba_family(),      mistral_family(),
      mixtral_family(),        phi3_family(),       qwen2_family(),   qwen3_5_family(),    qwen3_5_moe_family(),
      qwen3_family(),          qwen3_moe_family(),  roberta_family(), t5_encoder_family(), t5_family(),
      xlm_roberta_family(),
  };
  return families;
}

std::int64_t even_head_dim(const ModelConfig& config) {
  if (config.width % config.heads != 0) {
    fail<FormatError>("a {} model cannot divide a width of {} among {} heads", config.family->name, config.width,
                      config.heads);
  }
  return config.width / config.heads;
}

SizeKey& Family::size(std::int64_t ModelConfig::* member) {
  const auto found = std::ranges::find(sizes, member, &SizeKey::member);
  return found != sizes.end() ? *found : sizes.emplace_back(SizeKey{.member = member});
}

const Family& find_family(std::string_view name, std::string_view source) {
  std::set<std::string_view> known;
  for (const Family& family : all_families()) {
    for (const std::string_view each : {family.name, family.multimodal_name}) {
      if (each.empty()) continue;
      if (each == name) return family;
      known.insert(each);
    }
  }
  refuse_architecture(name, source, known);
}

const Family& find_family(const GgufFile& file) {
  const auto name = file.metadata().get<std::string>("general.architecture");
  const Family* otherwise = nullptr;
  std::set<std::string_view> known;
  for (const Family& family : all_families()) {
    known.insert(family.architecture());
    if (family.architecture() != name) continue;
    if (family.claims != nullptr && family.claims(file)) return family;
    if (family.claims == nullptr && otherwise == nullptr) otherwise = &family;
  }
  if (otherwise == nullptr) refuse_architecture(name, file.source(), known);
  return *otherwise;
}

}  // namespace treadle
