#include "engine/generation_defaults.h"

#include <algorithm>
#include <array>
#include <random>
#include <utility>

#include "base/log.h"
#include "io/json.h"

namespace treadle {
namespace {

struct SamplingKey {
  float SamplingOptions::* member;
  const char* hugging_face;
  const char* gguf;
};

constexpr std::array kSamplingKeys{
    SamplingKey{&SamplingOptions::temperature, "temperature", "general.sampling.temp"},
    SamplingKey{&SamplingOptions::top_p, "top_p", "general.sampling.top_p"},
    SamplingKey{&SamplingOptions::min_p, "min_p", "general.sampling.min_p"},
    SamplingKey{&SamplingOptions::repetition_penalty, "repetition_penalty", "general.sampling.penalty_repeat"},
};

/// Keys of generation_config.json that are not implemented, each with the number that turns it off.
constexpr std::array<std::pair<const char*, double>, 11> kUnimplemented{{
    {"num_beams", 1},
    {"typical_p", 1},
    {"epsilon_cutoff", 0},
    {"eta_cutoff", 0},
    {"no_repeat_ngram_size", 0},
    {"min_length", 0},
    {"min_new_tokens", 0},
    {"bad_words_ids", 0},
    {"suppress_tokens", 0},
    {"begin_suppress_tokens", 0},
    {"sequence_bias", 0},
}};

void add_end_tokens(const JsonValue& json, std::vector<TokenId>& tokens) {
  const std::optional<JsonValue> ids = json.child("eos_token_id");
  if (!ids) return;
  for (const JsonValue& id : ids->is_array() ? ids->elements() : std::vector{*ids}) tokens.push_back(id.as<int>());
}

void read_folder(const std::filesystem::path& folder, GenerationDefaults& defaults) {
  const JsonValue config = JsonValue::read(folder / "config.json");
  add_end_tokens(config, defaults.end_tokens);
  if (config.contains("text_config")) add_end_tokens(text_settings(config), defaults.end_tokens);
  const std::filesystem::path path = folder / "generation_config.json";
  if (std::error_code unknown; !std::filesystem::exists(path, unknown)) return;

  const JsonValue json = JsonValue::read(path);
  add_end_tokens(json, defaults.end_tokens);
  defaults.samples = json.get_or("do_sample", false);
  SamplingOptions& sampling = defaults.sampling;
  for (const SamplingKey& key : kSamplingKeys)
    sampling.*key.member = json.get_or(key.hugging_face, sampling.*key.member);
  sampling.top_k = json.get_or("top_k", sampling.top_k);
  for (const auto& [key, off] : kUnimplemented) {
    const std::optional<JsonValue> setting = json.child(key);
    if (setting && !(setting->is_number() && setting->as<double>() == off)) {
      log(LogLevel::warning, "{} is not implemented, and is not applied", setting->where());
    }
  }
}

void read_metadata(const GgufMetadata& metadata, GenerationDefaults& defaults) {
  for (const char* role : {"eos", "eot", "eom"}) {
    if (const auto id = metadata.find<int>(fmt::format("tokenizer.ggml.{}_token_id", role))) {
      defaults.end_tokens.push_back(*id);
    }
  }
  defaults.samples = metadata.contains("general.sampling.temp");
  SamplingOptions& sampling = defaults.sampling;
  for (const SamplingKey& key : kSamplingKeys) sampling.*key.member = metadata.get_or(key.gguf, sampling.*key.member);
  sampling.top_k = metadata.get_or("general.sampling.top_k", sampling.top_k);
}

}  // namespace

SamplingOptions SamplingChoices::over(const GenerationDefaults& defaults) const {
  const SamplingOptions& own = defaults.sampling;
  // Any of these would mean nothing if the likeliest token were always taken.
  const bool samples = defaults.samples || top_k || top_p || min_p || seed;
  return {.repetition_penalty = repetition_penalty.value_or(own.repetition_penalty),
          .frequency_penalty = frequency_penalty.value_or(own.frequency_penalty),
          .presence_penalty = presence_penalty.value_or(own.presence_penalty),
          .temperature = temperature.value_or(samples ? own.temperature : 0),
          .top_k = top_k.value_or(own.top_k),
          .top_p = top_p.value_or(own.top_p),
          .min_p = min_p.value_or(own.min_p),
          .seed = seed ? *seed : std::random_device()()};
}

GenerationDefaults read_generation_defaults(const Checkpoint& checkpoint, const std::optional<Tokenizer>& tokenizer) {
  GenerationDefaults defaults;
  if (tokenizer) defaults.end_tokens = tokenizer->end_tokens();
  if (checkpoint.gguf() != nullptr) {
    read_metadata(checkpoint.gguf()->metadata(), defaults);
  } else {
    read_folder(checkpoint.path(), defaults);
  }
  // Some files turn top-k off with -1.
  defaults.sampling.top_k = std::max<std::int64_t>(defaults.sampling.top_k, 0);
  std::vector<TokenId>& ends = defaults.end_tokens;
  std::sort(ends.begin(), ends.end());
  ends.erase(std::unique(ends.begin(), ends.end()), ends.end());
  return defaults;
}

}  // namespace treadle
