#include "train/run_folder.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <cstring>
#include <system_error>

#include "base/fail.h"
#include "base/files.h"
#include "base/log.h"
#include "base/output_file.h"
#include "io/json.h"
#include "treadle/files.h"

namespace treadle::train {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCheckpointName = "checkpoint.safetensors";
constexpr const char* kLockName = ".finetune.lock";

// A checkpoint has the state, the log as f32 [rows, columns], and the rest as JSON text in an i8 tensor.
constexpr std::int64_t kVersion = 1;
constexpr const char* kRunKey = "run";
constexpr const char* kLogKey = "log";
constexpr std::int64_t kLogColumns = sizeof(LogRow) / sizeof(float);

bool make_folder(const fs::path& path) {
  std::error_code error;
  const bool is_new = fs::create_directories(path, error);
  if (error) fail<FileError>("cannot make the folder {}: {}", display_name(path), error.message());
  return is_new;
}

bool is_there(const fs::path& path) {
  std::error_code unknown;
  return fs::exists(path, unknown);
}

SavedRun read_checkpoint(const fs::path& path) {
  SavedRun run{.state = load_safetensors(path)};
  const auto take = [&](const char* key) {
    const auto entry = run.state.extract(key);
    if (!entry) fail<FormatError>("{} is no checkpoint of `treadle finetune`", display_name(path));
    return to_bytes(entry.mapped());
  };
  const std::vector<std::byte> text = take(kRunKey);
  const JsonValue json = JsonValue::parse({reinterpret_cast<const char*>(text.data()), text.size()}, path.string());
  if (const auto version = json.get<std::int64_t>("version"); version != kVersion) {
    fail<FormatError>("{} is a checkpoint of version {}, and only {} can be read", json.source(), version, kVersion);
  }
  for (const auto& [name, value] : json.at("identity").members())
    run.identity.push_back({name, value.as<std::string>()});
  run.started = json.get<std::int64_t>("started");
  run.steps = json.get<std::int64_t>("steps");
  const std::vector<std::byte> rows = take(kLogKey);
  run.log.resize(rows.size() / sizeof(LogRow));
  if (run.log.empty() || run.steps_done() > run.steps) fail<FormatError>("{} has a damaged log", json.source());
  std::memcpy(run.log.data(), rows.data(), run.log.size() * sizeof(LogRow));
  return run;
}

std::string as_csv(const Log& log) {
  std::string text = "step,loss,validation_loss,learning_rate,gradient_norm\n";
  for (std::size_t step = 0; step < log.size(); ++step) {
    const LogRow& row = log[step];
    text += std::to_string(step);
    for (const float value : {row.loss, row.validation_loss, row.learning_rate, row.gradient_norm}) {
      text += std::isnan(value) ? "," : fmt::format(",{}", value);
    }
    text += '\n';
  }
  return text;
}

}  // namespace

RunFolder::RunFolder(fs::path path, bool overwrite)
    : path_(std::move(path)), is_new_(make_folder(path_)), lock_(path_ / kLockName) {
  try {
    if (is_there(path_ / kCheckpointName)) saved_ = read_checkpoint(path_ / kCheckpointName);
    if (!overwrite) require_no_result();
  } catch (const Error& error) {
    if (overwrite) {
      log(LogLevel::warning, "starting afresh: {}", error.what());
      return;
    }
    release();
    throw;
  }
}

RunFolder::~RunFolder() { release(); }

void RunFolder::require_no_result() const {
  // A run that was killed after its last step may have written part of its adapter.
  if (saved_ && saved_->steps_done() == saved_->steps) return;
  std::vector<const char*> names{"adapter_model.safetensors", "adapter_model.bin", "adapter_config.json"};
  if (!saved_) names.insert(names.end(), {kLogName, kPlotName});
  for (const char* name : names) {
    if (!is_there(path_ / name)) continue;
    fail<FileError>("{} already holds {}. Name another folder, or give --overwrite", display_name(path_), name);
  }
}

void RunFolder::release() const noexcept {
  std::error_code ignored;
  fs::remove(path_ / kLockName, ignored);
  // This fails unless it is empty.
  if (is_new_) fs::remove(path_, ignored);
}

void RunFolder::save(const SavedRun& run) const {
  Json json{{"version", kVersion}, {"started", run.started}, {"steps", run.steps}};
  for (const auto& [name, value] : run.identity) json["identity"][name] = value;
  const std::string text = json.dump();
  std::map<std::string, Tensor> tensors = run.state;
  tensors[kRunKey] = from_bytes(std::as_bytes(std::span(text)), {std::ssize(text)}, DType::i8);
  tensors[kLogKey] = from_bytes(std::as_bytes(std::span(run.log)), {std::ssize(run.log), kLogColumns}, DType::f32);
  save_safetensors(path_ / kCheckpointName, tensors);
  write_file(path_ / kLogName, as_csv(run.log));
}

void RunFolder::finish(const Adapter& adapter) const {
  adapter.save(path_);
  fs::remove(path_ / kCheckpointName);
}

}  // namespace treadle::train
