#pragma once

// The choices that come before a model is loaded, as the commands, the server and the library all make them.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/split.h"
#include "hub/hub.h"
#include "models/module_list.h"

namespace treadle {

enum class Task : std::uint8_t { generate, embed, rerank };

/// "generate", "embed" or "rerank".
const char* name_of(Task task);

/// What the model's files say that it is for.
Task own_task(const Checkpoint& checkpoint);

/// Both throw unless the text names a type that can serve.
DType parse_weight_type(const std::string& text);
DType parse_kv_type(const std::string& text);

/// "mean", "cls", "last", "none" or "rank". Throws ValueError.
Pooling parse_pooling(std::string_view name);

/// `names` has commas between them. Throws DeviceError. Whether they can share a model is for Devices::check().
Devices open_devices(std::string_view names, std::vector<double> shares, const DeviceOptions& options);

/// Finds a model or an adapter by its name, as resolve_model() does.
using Fetch = std::function<std::filesystem::path(const std::string& name, ModelFiles needed)>;

/// Opens a model, and applies its LoRA adapter if it has one.
Checkpoint open_adapted(const std::string& model, const std::optional<std::string>& adapter, const Fetch& fetch);

/// Throws UnsupportedError, naming `model`, unless the modules give each text one vector, or to rerank one score.
void check_modules_for(Task task, const ModuleList& modules, std::string_view model);

}  // namespace treadle
