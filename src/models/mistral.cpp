// Jiang et al., "Mistral 7B": a Llama whose layers may see only a window of the latest tokens.

#include "io/gguf.h"
#include "models/family.h"

namespace treadle {
namespace {

/// GGUF calls it a Llama. llama.cpp's converter drops the window, and such a file is indeed one.
bool claims(const GgufFile& file) {
  const GgufMetadata& metadata = file.metadata();
  return metadata.get_or<std::int64_t>("llama.attention.sliding_window", 0) > 0 &&
         metadata.get_or<std::int64_t>("llama.expert_count", 0) == 0;
}

}  // namespace

Family mistral_family() {
  Family family = llama_family();
  family.name = "mistral";
  family.gguf_name = "llama";
  family.claims = claims;
  family.size(&ModelConfig::context).fallback = constant_size<131072>;
  family.windows = {.fallback = 4096};
  family.fixed_settings = {{"attention_bias", "false"}, {"mlp_bias", "false"}};
  return family;
}

}  // namespace treadle
