#include "api/loaded_model.h"

#include <set>
#include <utility>

#include "api/watch.h"
#include "base/fail.h"
#include "base/files.h"
#include "base/thread_pool.h"
#include "engine/loading.h"
#include "hub/hub.h"
#include "models/family.h"

namespace treadle::api {
namespace {

constexpr std::int64_t kDefaultParallel = 4;

// The public tasks are the engine's, and one more.
static_assert(static_cast<int>(engine::Task::embed) == static_cast<int>(Task::embed) &&
              static_cast<int>(engine::Task::rerank) == static_cast<int>(Task::rerank));

const char* verb_of(engine::Task task) {
  return task == engine::Task::tokenize ? "tokenize" : name_of(static_cast<Task>(task));
}

/// Nothing for 0.
std::optional<std::int64_t> chosen(std::string_view option, std::int64_t value) {
  if (value < 0) fail<ValueError>("{} cannot be {}", option, value);
  return value > 0 ? std::optional(value) : std::nullopt;
}

MemoryOptions memory_options(const engine::LoadOptions& options) {
  MemoryOptions memory{.context = chosen("context", options.context),
                       .sequences = chosen("parallel", options.parallel).value_or(kDefaultParallel),
                       .cache_tokens = chosen("cache_tokens", options.cache_tokens).value_or(kAutomaticCache)};
  if (!options.quantize.empty()) memory.weight_type = parse_weight_type(options.quantize);
  if (!options.kv_type.empty()) memory.kv_type = parse_kv_type(options.kv_type);
  return memory;
}

Devices devices_of(const engine::LoadOptions& options) {
  if (chosen("threads", options.threads) > ThreadPool::kMaxThreads) {
    fail<LimitError>("threads is {}, but the limit is {}", options.threads, ThreadPool::kMaxThreads);
  }
  Devices devices =
      open_devices(options.device.empty() ? "cpu" : options.device, options.split, {options.threads, options.isa});
  devices.check();
  return devices;
}

/// An option that is ignored today could not be given a meaning later.
void refuse_idle_options(const engine::LoadOptions& options, engine::Task task) {
  const bool runs = task != engine::Task::tokenize;
  const bool generates = task == engine::Task::generate;
  for (const auto& [name, is_idle] : {std::pair{"quantize", !runs && !options.quantize.empty()},
                                      {"lora", !runs && !options.lora.empty()},
                                      {"context", !runs && options.context != 0},
                                      {"kv_type", !generates && !options.kv_type.empty()},
                                      {"parallel", !generates && options.parallel != 0},
                                      {"cache_tokens", !generates && options.cache_tokens != 0},
                                      {"pooling", task != engine::Task::embed && !options.pooling.empty()}}) {
    if (is_idle) fail<ValueError>("{} means nothing to a model that is loaded to {}", name, verb_of(task));
  }
}

std::filesystem::path fetch(std::string_view name, ModelFiles needed, Watch& watch) {
  if (name.find('\0') != std::string_view::npos)
    fail<ValueError>("the name of a model or an adapter holds a zero byte");
  std::string file = as_utf8(name);
  engine::Progress latest{.stage = engine::Stage::download, .name = file};
  const auto repeat = [&] { watch.report(latest); };
  const auto advance = [&](const Progress& progress) {
    file = as_utf8(progress.task);
    latest = {engine::Stage::download, progress.done, progress.total, file};
    repeat();
  };
  return resolve_model(name, needed, advance, repeat);
}

}  // namespace

LoadedModel::LoadedModel(std::string_view name, const engine::LoadOptions& options, const engine::Control& control) {
  Watch watch(control);
  try {
    load(name, options, watch);
  } catch (const std::exception&) {
    watch.rethrow_kept();
    throw;
  }
}

void LoadedModel::load(std::string_view name, const engine::LoadOptions& options, Watch& watch) {
  if (options.task == engine::Task::tokenize) {
    refuse_idle_options(options, *options.task);
    info_ = {.task = *options.task, .path = fetch(name, ModelFiles::without_weights, watch)};
    read_text(ModelText(info_.path));
    info_.vocabulary = tokenizer_->size();
    return watch.report({.stage = engine::Stage::load});
  }

  // A mistake in these is found before any download.
  const MemoryOptions memory = memory_options(options);
  const std::optional<std::int64_t> chunk = chosen("chunk", options.chunk);
  const auto pooling = options.pooling.empty() ? std::nullopt : std::optional(parse_pooling(options.pooling));
  const Devices devices = devices_of(options);

  const auto adapter = options.lora.empty() ? std::nullopt : std::optional(options.lora);
  Checkpoint checkpoint = open_adapted(std::string(name), adapter, [&](const std::string& part, ModelFiles needed) {
    return fetch(part, needed, watch);
  });
  info_ = {.task = options.task.value_or(static_cast<engine::Task>(own_task(checkpoint))),
           .path = checkpoint.path(),
           .architecture = std::string(checkpoint.config().family->architecture()),
           .vocabulary = checkpoint.config().vocabulary};
  refuse_idle_options(options, info_.task);

  engine::Progress progress{.stage = engine::Stage::load};
  for (const StoredWeight& weight : checkpoint.weights()) {
    progress.total += weight.bytes();
    info_.parameters += weight.spec.shape.count();
  }
  watch.report(progress);
  read_text(ModelText(checkpoint));

  std::set<const StoredWeight*> started;
  checkpoint.observe_reads([&](const StoredWeight& weight) {
    watch.report(progress);
    if (started.insert(&weight).second) progress.done += weight.bytes();
  });
  const std::int64_t usual_chunk = info_.task == engine::Task::generate ? kDefaultChunk : kEmbeddingChunk;
  load_weights(checkpoint, devices, {.memory = memory, .chunk = chunk.value_or(usual_chunk)}, pooling);
  progress.done = progress.total;
  watch.report(progress);
}

void LoadedModel::read_text(const ModelText& text) {
  // Only a model that writes is of any use with tokens alone.
  tokenizer_ = info_.task == engine::Task::generate ? text.find_tokenizer() : text.tokenizer();
  try {
    chat_template_ = text.find_template();
  } catch (const Error&) {
    template_error_ = std::current_exception();
  }
  info_.has_chat_template = chat_template_ || template_error_;
}

void LoadedModel::load_weights(const Checkpoint& checkpoint, const Devices& devices, const EngineOptions& options,
                               std::optional<Pooling> pooling) {
  const auto task = static_cast<Task>(info_.task);
  if (task == Task::generate) {
    defaults_ = read_generation_defaults(checkpoint, tokenizer_);
    info_.context = batcher_.emplace(checkpoint, devices, options, tokenizer_).limits().context;
    return;
  }
  embedder_.emplace(checkpoint, devices, options, task == Task::rerank ? Pooling::rank : pooling, *tokenizer_);
  check_modules_for(task, embedder_->modules(), display_name(info_.path));
  info_.context = embedder_->modules().max_tokens;
  if (task == Task::embed) info_.dimensions = embedder_->modules().dimensions;
}

const Tokenizer& LoadedModel::tokenizer() const {
  if (!tokenizer_) fail<UnsupportedError>("{} has no tokenizer, so it takes only tokens", display_name(info_.path));
  return *tokenizer_;
}

const ChatTemplate& LoadedModel::chat_template() const {
  if (template_error_) std::rethrow_exception(template_error_);
  if (!chat_template_) fail<UnsupportedError>("{} has no chat template", display_name(info_.path));
  return *chat_template_;
}

const TokenIndex& LoadedModel::token_index() {
  const std::scoped_lock lock(index_mutex_);
  return token_index_ ? *token_index_ : token_index_.emplace(tokenizer());
}

SharedBatcher& LoadedModel::batcher() {
  require(engine::Task::generate);
  return *batcher_;
}

SharedEmbedder& LoadedModel::embedder(engine::Task task) {
  require(task);
  return *embedder_;
}

void LoadedModel::require(engine::Task task) const {
  if (task == info_.task) return;
  fail<UnsupportedError>("{} was loaded to {}, not to {}. The option `task` chooses", display_name(info_.path),
                         verb_of(info_.task), verb_of(task));
}

}  // namespace treadle::api
