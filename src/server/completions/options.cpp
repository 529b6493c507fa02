#include "server/completions/options.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <random>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "engine/model_text.h"

namespace treadle::server {
namespace {

constexpr std::int64_t kMaxStops = 64;
constexpr std::size_t kMaxStopBytes = 1024;
constexpr std::int64_t kMaxBiases = 1 << 16;
constexpr std::int64_t kMaxLogprobs = 100;
constexpr std::int64_t kUnlimited = std::numeric_limits<std::int64_t>::max();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// Leaves `value` alone if there is no field.
template <class T>
void read(const std::optional<JsonValue>& field, T& value, std::type_identity_t<T> least,
          std::type_identity_t<T> most) {
  if (field) value = number_within(*field, least, most);
}

/// An object from tokens to biases, or llama-server's array of pairs. A token is an id, or a text that stands for all
/// of its tokens. A bias of `false` rules it out.
std::vector<ScoredToken> read_biases(const JsonValue& field, const ServedModel& model) {
  std::vector<ScoredToken> biases;
  const auto add = [&](std::int64_t token, const JsonValue& bias) {
    if (token < 0 || token >= model.config.vocabulary) {
      refuse(field, fmt::format("has token {}, but the ids run from 0 to {}", token, model.config.vocabulary - 1));
    }
    if (std::ssize(biases) == kMaxBiases) refuse(field, fmt::format("has more than {} tokens", kMaxBiases));
    const bool is_banned = bias.is_bool() && !bias.as<bool>();
    biases.push_back(
        {static_cast<TokenId>(token), is_banned ? -kInfinity : number_within(bias, -kMaxPenalty, kMaxPenalty)});
  };
  const auto add_text = [&](const std::string& text, const JsonValue& bias) {
    for (const TokenId token : model.tokenizer.encode(text, {.add_special = false})) add(token, bias);
  };

  check_size(field, kMaxBiases);
  if (field.is_array()) {
    for (const JsonValue& entry : field.elements()) {
      const std::vector<JsonValue> pair = elements_up_to(entry, 2);
      if (pair.size() != 2) entry.fail_expecting("a token and its bias");
      if (pair[0].is_string()) {
        add_text(pair[0].as<std::string>(), pair[1]);
      } else {
        add(pair[0].as<std::int64_t>(), pair[1]);
      }
    }
    return biases;
  }
  for (const auto& [key, bias] : field.members()) {
    std::int64_t token = kUnlimited;
    if (std::from_chars(key.data(), key.data() + key.size(), token).ptr == key.data() + key.size()) {
      add(token, bias);
    } else {
      add_text(key, bias);
    }
  }
  return biases;
}

/// llama-server's penalties look back over `repeat_last_n` tokens. Ours look at everything, or are off.
void read_penalty_window(const JsonValue& field, std::int64_t context, SamplingOptions& sampling) {
  const auto window = number_within<std::int64_t>(field, -1, kUnlimited);
  if (window == 0) {
    sampling.repetition_penalty = 1;
    sampling.frequency_penalty = sampling.presence_penalty = 0;
  }
  const bool penalizes =
      sampling.repetition_penalty != 1 || sampling.frequency_penalty != 0 || sampling.presence_penalty != 0;
  if (penalizes && window > 0 && window < context) {
    refuse(field, "is not supported, as the penalties look at the whole context: leave it out, or send -1");
  }
}

SamplingOptions read_sampling(const JsonValue& body, const ServedModel& model, Dialect dialect) {
  SamplingOptions sampling = model.defaults.sampling;
  // To llama-server, a negative temperature is as good as 0, and so is a negative top-k to several others.
  read(body.child("temperature"), sampling.temperature, dialect == Dialect::llama ? -kInfinity : 0, kInfinity);
  sampling.temperature = std::max(sampling.temperature, 0.0F);
  read(body.child("top_k"), sampling.top_k, -1, kUnlimited);
  sampling.top_k = std::max<std::int64_t>(sampling.top_k, 0);
  read(body.child("top_p"), sampling.top_p, 0, 1);
  read(body.child("min_p"), sampling.min_p, 0, 1);

  read(find_any(body, {"repeat_penalty", "repetition_penalty"}), sampling.repetition_penalty, 1 / kMaxPenalty,
       kMaxPenalty);
  read(body.child("frequency_penalty"), sampling.frequency_penalty, -kMaxPenalty, kMaxPenalty);
  read(body.child("presence_penalty"), sampling.presence_penalty, -kMaxPenalty, kMaxPenalty);
  if (const auto window = body.child("repeat_last_n")) read_penalty_window(*window, model.context, sampling);
  if (const auto biases = body.child("logit_bias")) sampling.logit_bias = read_biases(*biases, model);

  const auto seed = body.get_or<std::int64_t>("seed", -1);
  sampling.seed = seed == -1 ? std::random_device()() : static_cast<std::uint64_t>(seed);
  return sampling;
}

std::vector<std::string> read_stops(const JsonValue& field) {
  std::vector<std::string> stops;
  for (const JsonValue& item : field.is_array() ? elements_up_to(field, kMaxStops) : std::vector{field}) {
    auto stop = item.as<std::string>();
    if (stop.size() > kMaxStopBytes) refuse(item, fmt::format("is longer than the limit of {} bytes", kMaxStopBytes));
    if (!stop.empty()) stops.push_back(std::move(stop));
  }
  return stops;
}

void read_logprobs(const JsonValue& body, Dialect dialect, GenerationRequest& generation) {
  if (dialect == Dialect::chat) {
    const std::optional<JsonValue> count = body.child("top_logprobs");
    read(count, generation.logprobs, 0, kMaxLogprobs);
    generation.score_reply = body.get_or("logprobs", false);
    if (generation.logprobs > 0 && !generation.score_reply) refuse(*count, "needs logprobs to be true");
  } else {
    // A client that shares its settings with chats sends false for none.
    const std::optional<JsonValue> field = body.child("logprobs");
    const bool is_given = field && (!field->is_bool() || field->as<bool>());
    read(is_given ? find_any(body, {"logprobs", "n_probs"}) : body.child("n_probs"), generation.logprobs, 0,
         kMaxLogprobs);
    // OpenAI's 0 asks for the chosen tokens alone, and llama-server's for nothing.
    generation.score_reply = generation.logprobs > 0 || (dialect == Dialect::text && is_given);
  }
}

std::optional<Grammar> read_response_format(const JsonValue& format) {
  const auto type = format.get<std::string>("type");
  if (type == "text") return std::nullopt;
  if (type != "json_object" && type != "json_schema") {
    refuse(format.at("type"), R"(must be "text", "json_object" or "json_schema")");
  }
  // llama-server also takes a schema outside OpenAI's wrapper.
  const JsonValue wrapper = format.child("json_schema").value_or(format);
  if (!wrapper.contains("schema") && (type == "json_object" || wrapper.contains("name"))) return Grammar::json_object();
  return Grammar::json_schema(wrapper.at("schema"));
}

std::optional<Grammar> read_grammar(const JsonValue& body) {
  const std::optional<JsonValue> format = body.child("response_format");
  const std::optional<JsonValue> schema = body.child("json_schema");
  std::optional<Grammar> grammar = format ? read_response_format(*format) : std::nullopt;
  if (!schema) return grammar;
  if (grammar) refuse(*schema, "cannot go with response_format: send one of them");
  return Grammar::json_schema(*schema);
}

}  // namespace

CompletionOptions::CompletionOptions(const JsonValue& body, const ServedModel& model, Dialect dialect) {
  refuse_unsupported_fields(body, dialect);
  read(find_any(body, {"n", "n_cmpl"}), choices, 1, kMaxChoices);
  if (const auto best_of = body.child("best_of"); best_of && dialect == Dialect::text) {
    const auto count = best_of->as<std::int64_t>();
    if (count != 1 && count != choices) refuse(*best_of, "is not supported unless it is 1 or equals n");
  }
  stream = body.get_or("stream", false);
  if (const auto options = body.child("stream_options")) stream_usage = options->get_or("include_usage", false);

  read(find_any(body, {"max_tokens", "max_completion_tokens", "n_predict"}), generation.max_tokens, -1, kUnlimited);
  if (generation.max_tokens == -1) generation.max_tokens = kUnlimited;
  generation.sampling = read_sampling(body, model, dialect);
  generation.end_tokens = model.defaults.end_tokens;
  generation.ignore_eos = body.get_or("ignore_eos", false);
  generation.reuse_prefix = body.get_or("cache_prompt", true);
  if (const auto stops = body.child("stop")) generation.stops = read_stops(*stops);
  generation.kept_special = special_stops(model.tokenizer, generation.stops);
  read_logprobs(body, dialect, generation);
  grammar = read_grammar(body);
}

}  // namespace treadle::server
