#include "cli/load/workload.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "base/fail.h"
#include "cli/output.h"
#include "io/json.h"

namespace treadle::cli::load {
namespace {

/// Each is one token in most vocabularies.
constexpr std::array kWords = {"time",  "year", "people", "way",   "day",   "thing", "world", "life",
                               "hand",  "part", "child",  "place", "work",  "week",  "case",  "point",
                               "water", "room", "money",  "story", "month", "book",  "word",  "house",
                               "game",  "line", "city",   "name",  "idea",  "body",  "door",  "light"};

constexpr std::array kOwnFields = {"prompt", "messages", "model",  "max_tokens", "max_completion_tokens", "n_predict",
                                   "n",      "seed",     "stream", "ignore_eos", "stream_options",        "echo"};

}  // namespace

std::string extra_fields(const std::string& object) {
  std::string fields;
  for (const auto& [name, value] : JsonValue::parse(object, "the object").members()) {
    if (std::ranges::count(kOwnFields, name) > 0) fail<UsageError>("\"{}\" is for the load test to set", name);
    fields += fmt::format(", {}: {}", json_string(name), value.dump());
  }
  return fields;
}

Workload::Workload(WorkloadOptions options)
    : options_(std::move(options)), content_(options_.seed, "content"), arrivals_(options_.seed, "arrivals") {}

std::string Workload::next_prompt() {
  if (!options_.prompts.empty()) return json_string(options_.prompts[made_ % options_.prompts.size()]);
  std::vector<std::int64_t> ids(draw(options_.prompt_tokens));
  if (!options_.chat) {
    for (std::int64_t& id : ids) id = draw(options_.token_ids);
    return json_array(ids);
  }
  std::string text;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    text += fmt::format("{}{}", i == 0 ? "" : " ", kWords[draw({0, std::ssize(kWords) - 1})]);
  }
  return json_string(text);
}

std::optional<Job> Workload::next() {
  if (made_ == options_.requests) return std::nullopt;
  const std::string prompt = next_prompt();
  Job job{.max_tokens = draw(options_.output_tokens), .due = due_};
  job.body = options_.chat ? fmt::format(R"({{"messages": [{{"role": "user", "content": {}}}])", prompt)
                           : fmt::format(R"({{"prompt": {})", prompt);
  job.body += fmt::format(R"(, "max_tokens": {}, "seed": {})", job.max_tokens,
                          draw({0, std::numeric_limits<std::int32_t>::max()}));
  if (options_.model) job.body += R"(, "model": )" + json_string(*options_.model);
  if (!options_.allow_eos) job.body += R"(, "ignore_eos": true)";
  job.body += options_.extra + R"(, "stream": true, "stream_options": {"include_usage": true}})";

  ++made_;
  // Exponential gaps make the arrivals a Poisson process.
  if (options_.rate) due_ -= std::log1p(-arrivals_.uniform(0, 1)) / *options_.rate;
  return job;
}

}  // namespace treadle::cli::load
