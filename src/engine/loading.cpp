#include "engine/loading.h"

#include <utility>

#include "base/ascii.h"
#include "base/fail.h"
#include "base/files.h"
#include "models/adapter.h"
#include "models/bert.h"
#include "models/weights.h"

namespace treadle {

const char* name_of(Task task) {
  if (task == Task::generate) return "generate";
  return task == Task::embed ? "embed" : "rerank";
}

Task own_task(const Checkpoint& checkpoint) {
  const BertSettings* encoder = bert_settings(checkpoint.config());
  if (encoder != nullptr && !encoder->labels.empty()) return Task::rerank;
  const bool is_encoder = checkpoint.config().family->structure == Structure::encoder;
  return is_encoder || says_how_to_pool(checkpoint) ? Task::embed : Task::generate;
}

DType parse_weight_type(const std::string& text) {
  const DType dtype = parse_dtype(text);
  check_weight_type(dtype);
  return dtype;
}

DType parse_kv_type(const std::string& text) {
  const DType dtype = parse_dtype(text);
  check_kv_type(dtype);
  return dtype;
}

Pooling parse_pooling(std::string_view name) {
  using enum Pooling;
  for (const auto& [known, pooling] :
       {std::pair{"mean", mean}, {"cls", cls}, {"last", last}, {"none", none}, {"rank", rank}}) {
    if (name == known) return pooling;
  }
  fail<ValueError>("unknown pooling \"{}\": use mean, cls or last", printable(name));
}

Devices open_devices(std::string_view names, std::vector<double> shares, const DeviceOptions& options) {
  std::vector<Device*> all;
  for (const std::string& name : comma_separated(names)) all.push_back(&open_device(name, options));
  Devices devices(std::move(all), std::move(shares));
  devices.host = &open_device("cpu", options);
  return devices;
}

Checkpoint open_adapted(const std::string& model, const std::optional<std::string>& adapter, const Fetch& fetch) {
  // First, since a mistyped name is then noticed before a long download.
  const std::filesystem::path folder = adapter ? fetch(*adapter, ModelFiles::adapter) : "";
  Checkpoint checkpoint(fetch(model, ModelFiles::all));
  if (adapter) checkpoint.adapt(std::make_shared<Adapter>(Adapter::load(checkpoint, folder)));
  return checkpoint;
}

void check_modules_for(Task task, const ModuleList& modules, std::string_view model) {
  if (modules.pooling.empty()) {
    fail<UnsupportedError>("{} does not pool, but a text needs one vector. Choose a pooling", model);
  }
  if (task == Task::rerank && modules.dimensions != 1) {
    fail<UnsupportedError>("reranking needs one score, but {} gives {}", model, modules.dimensions);
  }
}

}  // namespace treadle
