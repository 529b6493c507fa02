#include "train/finetune.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "base/fail.h"
#include "base/files.h"
#include "base/log.h"
#include "base/sizes.h"
#include "models/family.h"
#include "models/weights.h"
#include "train/learner.h"
#include "train/loop.h"

namespace treadle::train {
namespace {

constexpr std::int64_t kMostHeldOutByDefault = 100;

void require_trainable(const Checkpoint& checkpoint, const Devices& devices, const FinetuneOptions& options) {
  const Family& family = *checkpoint.config().family;
  if (family.structure != Structure::decoder) {
    fail<UnsupportedError>("only decoders can be fine-tuned, and a {} model is none", family.name);
  }
  if (!checkpoint.has_head()) fail<UnsupportedError>("this model was saved without a head, so it predicts no tokens");
  if (devices.all.size() > 1) fail<UnsupportedError>("fine-tuning runs on one device, not on {}", devices.all.size());
  if (std::error_code absent; options.start && std::filesystem::equivalent(*options.start, options.folder, absent)) {
    fail<ValueError>("a run cannot replace the adapter that it starts from. Name another folder");
  }
}

/// Holds out some of the examples, unless there is a file for validation.
Data with_validation(Data data, const FinetuneOptions& options) {
  if (options.validation_data) return data;
  const std::int64_t all = std::ssize(data.training);
  std::int64_t held = std::min(all / 20, kMostHeldOutByDefault);
  if (const std::optional<float> share = options.validation_split) {
    held = std::max<std::int64_t>(std::llround(*share * static_cast<double>(all)), *share > 0 ? 1 : 0);
  }
  if (held >= all) fail<ValueError>("holding out {} of the {} examples leaves none to train on", held, all);
  data.validation = hold_out(data.training, held, options.adapter.seed);
  return data;
}

struct KeptLines {
  DataLines training;
  DataLines validation;
};

/// `kept` may be null.
Data read_data(const DataReader& reader, const FinetuneOptions& options, Observer& observer, KeptLines* kept) {
  const auto show = [&](const Progress& progress) { observer.read_data(progress); };
  Data data{reader.read(options.data, show, kept != nullptr ? &kept->training : nullptr)};
  if (options.validation_data) {
    data.validation = reader.read(*options.validation_data, show, kept != nullptr ? &kept->validation : nullptr);
  }
  return with_validation(std::move(data), options);
}

/// What changes the roundings of a run. It may go on with others, since its first machine may be gone.
Identity arithmetic_of(const Device& device, const FinetuneOptions& options) {
  return {Setting{"--device", describe(device).name},
          Setting{"--isa", options.isa.empty() ? cpu_instruction_sets().front() : options.isa}};
}

/// Options come first, as a change in one of them may also show in a digest.
Identity identity_of(const std::string& model_digest, const Adapter& adapter, const Data& data,
                     const Schedule& schedule, const EngineOptions& engine, const FinetuneOptions& options) {
  Identity identity;
  const auto add = [&](const char* name, const auto& value) { identity.push_back({name, fmt::format("{}", value)}); };
  const auto add_if_set = [&](const char* name, const auto& value) {
    value ? add(name, *value) : add(name, "not set");
  };
  add("--rank", options.adapter.rank);
  add("--alpha", options.adapter.alpha);
  add("--seed", options.adapter.seed);
  add("--batch", options.schedule.batch);
  add("--epochs", options.schedule.epochs);
  add_if_set("--steps", options.schedule.steps);
  add("--learning-rate", options.schedule.learning_rate);
  add("--schedule", kDecayNames[static_cast<int>(options.schedule.decay)]);
  add("--no-shuffle", !options.schedule.shuffle);
  add("--weight-decay", options.weight_decay);
  add("--clip", options.clip);
  add_if_set("--validation-split", options.validation_split);
  add("--parse-special", options.reading.parse_special);
  add_if_set("--context", engine.memory.context);
  add("--chunk", engine.chunk);
  add("--quantize", engine.memory.weight_type ? name(*engine.memory.weight_type) : "not set");
  add("the model", model_digest);
  add("the adapter that it starts from (--from or --targets)", digest_of(adapter));
  add("the training data", digest_of(data.training));
  add("the validation data", digest_of(data.validation));
  add("--warmup", schedule.warmup());
  return identity;
}

std::int64_t most_tokens_at_once(const Data& data, const EngineOptions& engine) {
  std::int64_t tokens = engine.chunk;
  for (const Example& example : data.training) {
    for (const Passage& passage : example) tokens = std::max(tokens, std::ssize(passage.tokens));
  }
  return tokens;
}

/// Whether the activations should be computed again. Throws MemoryError if even then they cannot fit, since a run that
/// met its longest example hours later could not be resumed with other data.
bool needs_recomputing(const ModelConfig& config, std::int64_t tokens, std::int64_t free_bytes) {
  const std::int64_t all = kept_bytes(config, tokens);
  const std::int64_t least = all / config.layers + tokens * config.layers * config.width * std::int64_t{sizeof(float)};
  if (least > free_bytes) {
    fail<MemoryError>(
        "training on {} tokens at once needs {}, but {} is free. Lower --chunk, or --context with --truncate", tokens,
        format_bytes(least), format_bytes(std::max<std::int64_t>(free_bytes, 0)));
  }
  return all > free_bytes / 2;
}

void restore(const std::map<std::string, Tensor>& saved, const std::map<std::string, Tensor>& state) {
  for (const auto& [key, tensor] : state) {
    const auto found = saved.find(key);
    if (found == saved.end() || found->second.shape() != tensor.shape() || found->second.dtype() != tensor.dtype()) {
      fail<FormatError>("the checkpoint is damaged: it lacks {} as {}", key, to_string(tensor));
    }
    copy(to(found->second, tensor.device()), tensor);
    release_pages(found->second);
  }
}

}  // namespace

bool finetune(Checkpoint checkpoint, const Devices& devices, const EngineOptions& engine,
              const FinetuneOptions& options, Observer& observer) {
  require_trainable(checkpoint, devices, options);
  // There is no cache, so it is the weights that must fit.
  const MemoryOptions memory{.weight_type = engine.memory.weight_type, .context = 1};
  const std::vector<MemoryBudget> budgets = split_layers(checkpoint, devices, memory, engine.chunk);
  fit_memory(checkpoint, memory, budgets, engine.chunk);

  RunFolder folder(options.folder, options.overwrite);
  std::optional<SavedRun> saved = folder.take_saved();
  SavedRun run{.started = saved ? saved->started : local_time_now()};
  // Templates are shown the time at which the run first started, so that it reads the same prompts on another day.
  const auto make_reader = [&] { return DataReader(checkpoint, engine.memory.context, options.reading, run.started); };
  auto kept = saved && options.overwrite ? std::make_unique<KeptLines>() : nullptr;
  Data data = read_data(make_reader(), options, observer, kept.get());
  Device& device = *devices.all.front();
  const auto adapter =
      std::make_shared<Adapter>(options.start ? Adapter::load_trainable(checkpoint, *options.start, device)
                                              : Adapter::fresh(checkpoint, options.adapter, device));
  Schedule schedule(options.schedule, std::ssize(data.training), options.adapter.seed);
  run.steps = schedule.steps();
  const std::string model_digest = digest_of(checkpoint);
  run.identity = identity_of(model_digest, *adapter, data, schedule, engine, options);
  if (const auto difference = saved ? find_difference(saved->identity, run.identity) : std::nullopt) {
    if (!options.overwrite) {
      fail<ValueError>("the checkpoint in {} is of another run: {}. Give --overwrite to start afresh",
                       display_name(options.folder), *difference);
    }
    log(LogLevel::warning, "starting afresh, since {}", *difference);
    saved.reset();
    run.started = local_time_now();
    const DataReader reader = make_reader();
    data = with_validation({reader.read_again(kept->training), reader.read_again(kept->validation)}, options);
    run.identity = identity_of(model_digest, *adapter, data, schedule, engine, options);
  }
  kept.reset();
  const Identity arithmetic = arithmetic_of(device, options);
  if (const auto difference = saved ? find_difference(saved->identity, arithmetic) : std::nullopt) {
    log(LogLevel::warning, "{}, so the result may not have the bits of an unbroken run", *difference);
  }
  run.identity.insert(run.identity.end(), arithmetic.begin(), arithmetic.end());

  const std::int64_t free_bytes = budgets.front().free_bytes - loaded_bytes(checkpoint, engine.memory.weight_type);
  const bool recompute =
      options.recompute.value_or(needs_recomputing(checkpoint.config(), most_tokens_at_once(data, engine), free_bytes));
  if (const RopeConfig& rope = checkpoint.config().rope; !rope.long_divisors.empty()) {
    log(LogLevel::warning, "this model's positions change past a context of {}, so run the adapter with --context {}",
        rope.short_context, engine.memory.context.value_or(checkpoint.config().context));
  }
  if (options.validate_every && data.validation.empty()) {
    log(LogLevel::warning, "--validate-every has no effect, since no example is held out");
  }
  log(LogLevel::info, "{} steps over {} examples, with {} more for validation{}", run.steps, data.training.size(),
      data.validation.size(), recompute ? ", recomputing activations" : "");
  checkpoint.adapt(adapter);
  Learner learner(checkpoint, *adapter, place_layers(budgets, devices), engine,
                  {options.weight_decay, options.clip, recompute}, [&] { stop_if_wanted(observer); });
  run.state = learner.state();
  if (saved) {
    restore(saved->state, run.state);
    run.log = saved->log;
    saved.reset();
    log(LogLevel::info, "resuming after step {}", run.steps_done());
  }

  observer.started();
  if (!run_steps(std::move(run), data, schedule, learner, folder, options, observer)) return false;
  folder.finish(*adapter);
  return true;
}

}  // namespace treadle::train
