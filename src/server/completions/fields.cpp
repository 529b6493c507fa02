#include "server/completions/fields.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "base/files.h"
#include "base/log.h"
#include "server/errors.h"

namespace treadle::server {
namespace {

constexpr unsigned bit(Dialect dialect) { return 1U << static_cast<unsigned>(dialect); }

constexpr unsigned kNone = 0;
constexpr unsigned kChat = bit(Dialect::chat);
constexpr unsigned kText = bit(Dialect::text);
constexpr unsigned kLlama = bit(Dialect::llama);
constexpr unsigned kAll = kChat | kText | kLlama;

/// Fields that are treated alike.
struct FieldRule {
  /// With a space before and after each.
  std::string_view names;
  /// The dialects that take any value.
  unsigned taken_by = kNone;
  /// A JSON array of the values that the other dialects let pass.
  std::string_view neutral = "[]";
};

constexpr FieldRule kRules[] = {
    // Honoured.
    {" model stream stream_options n n_cmpl seed stop max_tokens max_completion_tokens n_predict temperature top_k"
     " top_p min_p repeat_penalty repetition_penalty repeat_last_n frequency_penalty presence_penalty logit_bias"
     " logprobs ignore_eos response_format json_schema cache_prompt ",
     kAll},
    {" messages reasoning_effort ", kChat},
    {" tools ", kChat, "[[]]"},
    {" tool_choice ", kChat, R"(["none", "auto"])"},
    {" chat_template_kwargs ", kChat, "[{}]"},
    {" add_generation_prompt continue_final_message ", kChat, "[false]"},
    {" top_logprobs ", kChat, "[0]"},
    {" prompt ", kText | kLlama},
    {" parse_special ", kText | kLlama, "[false]"},
    {" echo ", kText, "[false]"},
    {" best_of ", kText, "[1]"},
    {" n_probs ", kText | kLlama, "[0]"},
    {" return_tokens ", kLlama, "[false]"},
    // These mean nothing outside a chat.
    {" parallel_tool_calls ", kAll},
    {" reasoning_format ", kText | kLlama, R"(["auto", "deepseek"])"},

    // They change no reply.
    {" user metadata store service_tier safety_identifier prediction prompt_cache_key prompt_cache_options"
     " prompt_cache_retention id_slot n_keep n_discard n_cache_reuse timings_per_token return_progress verbose"
     " sse_ping_interval backend_sampling reasoning_control speculative.n_max speculative.n_min speculative.p_min"
     " speculative.type speculative.ngram_size_n speculative.ngram_size_m speculative.ngram_min_hits ",
     kAll},
    // They only tune something that is refused below.
    {" dynatemp_exponent dry_base dry_allowed_length dry_penalty_last_n dry_sequence_breakers xtc_threshold"
     " mirostat_tau mirostat_eta adaptive_decay grammar_lazy grammar_triggers reasoning_budget_start_tag"
     " reasoning_budget_end_tag reasoning_budget_end_tags reasoning_budget_message ",
     kAll},

    // OpenAI's and llama-server's, not implemented.
    {" audio moderation web_search_options samplers "},
    {" modalities ", kNone, R"([["text"]])"},
    {" verbosity ", kNone, R"(["medium"])"},
    {" function_call ", kNone, R"(["none", "auto"])"},
    {" suffix grammar ", kNone, R"([""])"},
    {" functions lora response_fields preserved_tokens ", kNone, "[[]]"},
    {" dynatemp_range dry_multiplier xtc_probability mirostat n_indent ", kNone, "[0]"},
    {" typical_p typ_p tfs_z ", kNone, "[1]"},
    {" min_keep ", kNone, "[0, 1]"},
    {" top_n_sigma t_max_predict_ms t_max_prompt_ms ", kNone, "[-1, 0]"},
    {" adaptive_target reasoning_budget_tokens thinking_budget_tokens ", kNone, "[-1]"},
    {" post_sampling_probs ", kNone, "[false]"},

    // Other servers', which clients of this API often send.
    {" chat_template guided_json guided_regex guided_choice guided_grammar structured_outputs allowed_token_ids"
     " prompt_logprobs truncate_prompt_tokens add_special_tokens enable_thinking reasoning "},
    {" stop_token_ids bad_words documents ", kNone, "[[]]"},
    {" min_tokens top_a ", kNone, "[0]"},
    {" length_penalty ", kNone, "[1]"},
    {" use_beam_search include_stop_str_in_output ", kNone, "[false]"},
    {" skip_special_tokens ", kNone, "[true]"},
};

constexpr std::int64_t kMaxFields = 256;

const FieldRule* find_rule(const std::string& name) {
  const std::string word = ' ' + name + ' ';
  const auto* rule =
      std::ranges::find_if(kRules, [&](const FieldRule& each) { return each.names.find(word) != std::string::npos; });
  return rule == std::end(kRules) ? nullptr : rule;
}

void log_unknown(const std::string& name) {
  static std::mutex mutex;
  static std::set<std::string> logged;
  const std::string shown = printable(name, 60);
  const std::scoped_lock lock(mutex);
  if (std::ssize(logged) < kMaxFields && logged.insert(shown).second) {
    log(LogLevel::warning, "a request has the unknown field '{}', which has no effect", shown);
  }
}

}  // namespace

void refuse(const JsonValue& field, std::string_view reason, std::string code) {
  const FieldError error(field, reason);
  throw ApiError(400, error.what(), std::move(code), error.path());
}

void refuse_unsupported_fields(const JsonValue& body, Dialect dialect) {
  check_size(body, kMaxFields);
  for (const auto& [name, field] : body.members()) {
    if (field.is_null()) continue;
    const FieldRule* rule = find_rule(name);
    if (rule == nullptr) log_unknown(name);
    if (rule == nullptr || (rule->taken_by & bit(dialect)) != 0) continue;

    const Json neutral = parse_json(rule->neutral, name);
    if (std::find(neutral.begin(), neutral.end(), field.json()) != neutral.end()) continue;
    refuse(field, fmt::format("is not supported{}: leave it out{}", rule->taken_by == kNone ? "" : " on this route",
                              neutral.empty() ? "" : ", or send " + JsonValue(neutral.front(), name).dump()));
  }
}

std::optional<JsonValue> find_any(const JsonValue& body, std::initializer_list<std::string_view> names) {
  std::optional<JsonValue> found;
  std::string_view found_name;
  for (const std::string_view name : names) {
    const std::optional<JsonValue> field = body.child(name);
    if (!field) continue;
    if (found && found->json() != field->json()) {
      refuse(*field, fmt::format("differs from {}, which means the same: send one of them", found_name));
    }
    found = field;
    found_name = name;
  }
  return found;
}

template <class T>
T number_within(const JsonValue& field, T least, T most) {
  const T value = field.as<T>();
  if (value < least) refuse(field, fmt::format("must be at least {}, not {}", least, value));
  if (value > most) refuse(field, fmt::format("must be at most {}, not {}", most, value));
  return value;
}

template float number_within(const JsonValue& field, float least, float most);
template std::int64_t number_within(const JsonValue& field, std::int64_t least, std::int64_t most);

}  // namespace treadle::server
