#include "cli/serve_options.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/environment.h"
#include "base/fail.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text_lines.h"
#include "io/json.h"

namespace treadle::cli {
namespace {

using server::ModelSource;

constexpr std::int64_t kDefaultParallel = 8;
constexpr const char* kModelVariable = "LLAMA_ARG_MODEL";

Option& with_variables(Option& option, const char* own, const char* llama_servers = "") {
  option.variable = own;
  option.foreign_variable = llama_servers;
  return option;
}

/// llama-server has a number for "the default".
void take_as_default(Option& option, const char* number) {
  option.take = [number, take = std::move(option.take)](const std::string& given) {
    if (given != number) take(given);
  };
}

/// An option that may be repeated, and whose values may have commas between them.
Option& list(Options& options, const char* names, const char* value_name, std::vector<std::string>& target,
             const char* help) {
  Option& option = options.value(names, value_name, help, [&target](const std::string& given) {
    for (std::string& item : comma_separated(given)) {
      if (item.empty()) fail<UsageError>("an item is empty");
      target.push_back(std::move(item));
    }
  });
  option.repeatable = true;
  return option;
}

bool tunes_generation(const MemoryOptions& memory, const BatcherOptions& batcher) {
  return memory.kv_type != MemoryOptions().kv_type || memory.cache_tokens != kAutomaticCache ||
         batcher.busy_chunk != BatcherOptions().busy_chunk || !batcher.speculate;
}

bool is_on_disk(const std::string& path) {
  std::error_code unknown;
  return std::filesystem::exists(path, unknown);
}

/// A hub name as it is, and of a path only the last part: clients have no business with the rest.
std::string default_name(const std::string& model) {
  if (!is_on_disk(model)) return model;
  const std::filesystem::path path = std::filesystem::absolute(model).lexically_normal();
  return (path.has_filename() ? path : path.parent_path()).filename().string();
}

}  // namespace

void ServeOptions::declare(Options& options) {
  declare_models(options);
  declare_engine(options);
  declare_network(options);
  const auto nothing = [](const std::string&) {};
  options.value("--jinja", "", "For llama-server's command lines: it is always on", nothing).foreign_variable =
      "LLAMA_ARG_JINJA";
  options.value("--metrics", "", "Likewise", nothing).foreign_variable = "LLAMA_ARG_ENDPOINT_METRICS";

  read_variables_ = {kModelVariable};
  for (const Option& option : options.all()) read_variables_.push_back(option.foreign_variable);
}

void ServeOptions::declare_models(Options& options) {
  const auto add_models = [&](const char* names, const std::string& help, std::optional<Task> task) {
    const auto add = [this, task](const std::string& given) { models_.push_back({given, task}); };
    options.value(names, "[NAME=]MODEL", help, add).repeatable = true;
  };
  add_models("MODELS", fmt::format("{}. Each is served for what its files say that it does", kModelHelp), {});
  add_models("-m,--model", fmt::format("The same [${}]", kModelVariable), {});
  add_models("--embedding-model", "One more, which embeds whatever its files say", Task::embed);
  with_variables(list(options, "-a,--alias", "NAME,...", aliases_, "The first model's names"), "TREADLE_ALIAS",
                 "LLAMA_ARG_ALIAS");
  options.flag("--embeddings,--embedding", embeds_, "The first model embeds").foreign_variable = "LLAMA_ARG_EMBEDDINGS";
  options.flag("--reranking,--rerank", reranks_, "The first model reranks").foreign_variable = "LLAMA_ARG_RERANKING";
  options.choice("--pooling", {"mean", "cls", "last", "rank"}, pooling_, "Default: each model's own").foreign_variable =
      "LLAMA_ARG_POOLING";
  options.text("--chat-template-file", "FILE", template_file_, "A Jinja template in place of the first model's own")
      .foreign_variable = "LLAMA_ARG_CHAT_TEMPLATE_FILE";
  options.flag("--parse-special", parse_special_, "Read special tokens from messages, as transformers does");
}

void ServeOptions::declare_engine(Options& options) {
  common.declare_all_but_model(options);
  Option& threads = options.named("-t,--threads");
  threads.foreign_variable = "LLAMA_ARG_THREADS";
  take_as_default(threads, "-1");
  Option& context = options.named("-c,--context");
  context.names += ",--ctx-size";
  context.foreign_variable = "LLAMA_ARG_CTX_SIZE";
  take_as_default(context, "0");

  MemoryOptions& memory = common.engine.memory;
  memory.sequences = kDefaultParallel;
  memory.cache_tokens = kAutomaticCache;
  Option& parallel = options.number("--parallel", memory.sequences, {1, 4096}, "Replies at once. Default: 8");
  with_variables(parallel, "TREADLE_PARALLEL", "LLAMA_ARG_N_PARALLEL").foreign_flag = "-np";
  take_as_default(parallel, "-1");
  with_variables(options.number("--cache-tokens", memory.cache_tokens, {1},
                                "The cache that they share. Default: 4096 each, or one context if that is more"),
                 "TREADLE_CACHE_TOKENS");
  with_variables(options.number("--busy-chunk", batcher_.busy_chunk, {1},
                                fmt::format("The chunk while replies are decoding. Default: {}", batcher_.busy_chunk)),
                 "TREADLE_BUSY_CHUNK");
  with_variables(options.value("--no-speculation", "", "Guess no tokens by prompt lookup",
                               [this](const std::string&) { batcher_.speculate = false; }),
                 "TREADLE_NO_SPECULATION");
  with_variables(options.number("--queue", service.queue, {0, 1 << 20}, "Requests beyond --parallel. Default: 256"),
                 "TREADLE_QUEUE");
  const auto parse_seconds = [](const std::string& given) {
    return std::chrono::duration<double>(parse_number<float>(given, {0}));
  };
  with_variables(options.parsed("--stall-seconds", "N", service.stall, parse_seconds,
                                "/health fails while a step has taken longer. Default: 120"),
                 "TREADLE_STALL_SECONDS");
}

void ServeOptions::declare_network(Options& options) {
  with_variables(options.text("--host", "ADDRESS", http.host, "Default: 127.0.0.1"), "TREADLE_HOST", "LLAMA_ARG_HOST");
  with_variables(options.number("--port", http.port, {0, 65535}, "Default: 8080. 0 takes a free one"), "TREADLE_PORT",
                 "LLAMA_ARG_PORT");
  with_variables(list(options, "--api-key", "KEY,...", http.api_keys, "Clients must send one of these"),
                 "TREADLE_API_KEY", "LLAMA_API_KEY");
  const auto read_keys = [this](const std::string& path) {
    const std::size_t before = http.api_keys.size();
    TextLines lines(path);
    while (const std::optional<std::string> line = lines.next()) {
      if (!line->empty() && !line->starts_with('#')) http.api_keys.push_back(*line);
    }
    if (http.api_keys.size() == before) fail<UsageError>("{} holds no key", path);
  };
  with_variables(options.value("--api-key-file", "FILE", "More of them, one a line", read_keys), "TREADLE_API_KEY_FILE",
                 "LLAMA_ARG_API_KEY_FILE");
  with_variables(list(options, "--allow-origin,--cors-origins", "ORIGIN,...", http.allowed_origins,
                      "Other sites whose pages may call the server, or *"),
                 "TREADLE_ALLOW_ORIGIN", "LLAMA_ARG_CORS_ORIGINS");
  with_variables(list(options, "--allow-host", "NAME,...", http.allowed_hosts,
                      "Other names by which a proxy reaches the server on loopback, or *"),
                 "TREADLE_ALLOW_HOST");

  with_variables(options.number("--max-body-bytes", http.limits.body_bytes, {1, kMaxJsonBytes}, "Default: 16 MiB"),
                 "TREADLE_MAX_BODY_BYTES");
  with_variables(options.number("--max-connections", http.limits.connections, {1}, "Default: 512"),
                 "TREADLE_MAX_CONNECTIONS");
  const auto parse_seconds = [](const std::string& given) {
    return std::chrono::seconds(parse_number<int>(given, {1}));
  };
  with_variables(options.parsed("--idle-seconds", "N", http.limits.idle, parse_seconds,
                                "For a client to send or to read. Default: 60"),
                 "TREADLE_IDLE_SECONDS");
  with_variables(options.number("--grace-seconds", grace_seconds, {0},
                                "To go on serving after SIGTERM or SIGINT, while /health fails. Default: 0"),
                 "TREADLE_GRACE_SECONDS");
  with_variables(
      options.number("--drain-seconds", drain_seconds, {0}, "For the requests in progress after that. Default: 60"),
      "TREADLE_DRAIN_SECONDS");
}

ModelSource ServeOptions::open_model(const ListedModel& listed, bool is_first) const {
  const std::size_t equals = is_on_disk(listed.text) ? std::string::npos : listed.text.find('=');
  const bool is_named = equals != std::string::npos;
  const std::string model = is_named ? listed.text.substr(equals + 1) : listed.text;
  return {.checkpoint = open_checkpoint(model, is_first ? common.adapter : std::nullopt),
          .names = {is_named ? listed.text.substr(0, equals) : default_name(model)},
          .task = listed.task,
          .engine = common.engine,
          .batcher = batcher_,
          .pooling = pooling_.empty() ? std::nullopt : std::optional(parse_pooling(pooling_)),
          .parse_special = parse_special_};
}

std::vector<ModelSource> ServeOptions::open_models() const {
  std::vector<ListedModel> listed = models_;
  const std::optional<std::string> variable = environment(kModelVariable);
  if (variable && (listed.empty() || listed.front().task)) listed.insert(listed.begin(), {*variable});
  if (listed.empty()) fail<UsageError>("a model is needed. See `treadle serve --help`");
  if (embeds_) listed.front().task = Task::embed;
  if (reranks_ || pooling_ == "rank") listed.front().task = Task::rerank;

  std::vector<ModelSource> sources;
  sources.reserve(listed.size());
  for (const ListedModel& each : listed) sources.push_back(open_model(each, sources.empty()));
  const auto any_will = [&](Task task) { return std::ranges::count(sources, task, server::task_of) > 0; };
  if (!pooling_.empty() && pooling_ != "rank" && !any_will(Task::embed)) {
    fail<UsageError>("--pooling needs a model that embeds. Give --embeddings too");
  }
  if (!any_will(Task::generate) && tunes_generation(common.engine.memory, batcher_)) {
    log(LogLevel::warning,
        "no model generates, so --kv-type, --cache-tokens, --busy-chunk and --no-speculation have no effect");
  }

  ModelSource& first = sources.front();
  if (!aliases_.empty()) first.names = aliases_;
  if (template_file_) {
    if (task_of(first) != Task::generate) fail<UsageError>("--chat-template-file needs a first model that generates");
    first.chat_template.emplace(read_text_file(*template_file_, LineEnds::normalize), *template_file_);
  }
  for (ModelSource& source : sources) {
    for (const std::string& name : source.names) {
      if (name.empty() || !json_string(name)) fail<UsageError>("\"{}\" cannot name a model", printable(name));
    }
    if (source.pooling == Pooling::rank) source.pooling.reset();
    // A chat's context would be too long for most encoders.
    if (task_of(source) != Task::generate && any_will(Task::generate)) source.engine.memory.context.reset();
  }
  return sources;
}

void ServeOptions::warn_of_unread_variables() const {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name = std::string_view(*entry).substr(0, std::string_view(*entry).find('='));
    if (name.starts_with("LLAMA_ARG_") && std::ranges::count(read_variables_, name) == 0) {
      log(LogLevel::warning, "{} has no effect: see docs/server.md for what takes its place", printable(name));
    }
  }
}

}  // namespace treadle::cli
