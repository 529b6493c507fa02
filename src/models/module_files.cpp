#include "models/module_files.h"

#include "base/fail.h"
#include "base/files.h"
#include "io/safetensors.h"
#include "models/settings.h"

namespace treadle {
namespace {

std::string key_of(const std::string& path) { return "sentence_transformers." + path; }

}  // namespace

std::optional<JsonValue> ModuleFiles::find(const std::string& path) const {
  if (const GgufFile* file = checkpoint_.gguf()) {
    const auto text = file->metadata().find<std::string_view>(key_of(path));
    if (!text) return std::nullopt;
    return JsonValue::parse(*text, fmt::format("{} in {}", printable(path), file->source()));
  }
  if (std::error_code unknown; !std::filesystem::exists(checkpoint_.path() / path, unknown)) return std::nullopt;
  JsonValue json = JsonValue::read(checkpoint_.path() / path);
  if (copy_ != nullptr) copy_->set(key_of(path), json.dump());
  return json;
}

JsonValue ModuleFiles::read(const std::string& path) const {
  std::optional<JsonValue> json = find(path);
  if (!json)
    fail<FileError>("{} has no {}, which its modules.json needs", checkpoint_.path().string(), printable(path));
  return *std::move(json);
}

Tensor ModuleFiles::weight(const std::string& module, const std::string& name, const Shape& shape,
                           Device& device) const {
  const std::string key = key_of(fmt::format("{}/{}", module, name));
  std::vector<float> values;
  if (const GgufFile* file = checkpoint_.gguf()) {
    values = file->metadata().get<std::vector<float>>(key);
    if (std::ssize(values) != shape.count()) {
      file->metadata().fail_expecting(key, fmt::format("{} numbers", shape.count()));
    }
  } else {
    const TensorFile weights = open_safetensors(checkpoint_.path() / module);
    if (const Shape& stored = weights.info(name).shape; stored != shape) {
      fail<FormatError>("{}: tensor {} has the shape {}, but the module needs {}", weights.source(), name,
                        to_string(stored), to_string(shape));
    }
    values = to_floats(weights.tensor(name));
    if (copy_ != nullptr) copy_->set(key, values);
  }
  return from_values(values, shape, device);
}

std::string class_of(const JsonValue& setting, std::string_view package) {
  const auto path = setting.as<std::string>();
  return path.starts_with(package) ? path.substr(path.rfind('.') + 1) : "";
}

void allow_only(const JsonValue& json, std::string_view key, std::string_view value) {
  const std::optional<JsonValue> setting = json.child(key);
  if (setting && setting->dump() != value) refuse(*setting, value);
}

}  // namespace treadle
