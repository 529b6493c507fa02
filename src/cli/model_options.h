#pragma once

// What the commands that take a model have in common.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/options.h"
#include "engine/engine.h"
#include "engine/loading.h"
#include "hub/hub.h"

namespace treadle::cli {

inline constexpr const char* kModelHelp = "A GGUF file, a Hugging Face folder, owner/name, or owner/name:FILE.gguf";
inline constexpr const char* kAdapterHelp = "A LoRA adapter in PEFT's format: a folder, or owner/name";

/// Declares --strict.
void declare_strict(Options& options, bool& strict);

/// open_device(), in strict mode if that is asked for.
Device& open_checked(const std::string& name, const DeviceOptions& options, bool strict);

/// The local path of a MODEL argument, downloaded with a progress bar if need be.
std::filesystem::path fetch_model(const std::string& model, ModelFiles needed);

/// Opens a MODEL argument, and applies the adapter that --lora names, if any.
Checkpoint open_checkpoint(const std::string& model, const std::optional<std::string>& adapter = {});

/// For a command that writes weights, where only `flag` brings an adapter in: one that a forgotten variable put there
/// could not be taken out again.
void warn_of_unread_adapter(std::string_view flag);

/// MODEL, and the options of every command that runs one.
struct ModelOptions {
  std::string model;
  std::optional<std::string> adapter;
  /// With commas between them.
  std::string device_names = "cpu";
  std::vector<double> shares;
  DeviceOptions device_options;
  bool strict = false;
  EngineOptions engine;

  void declare(Options& options);
  void declare_all_but_model(Options& options);
  /// Only those that decide how much memory a run needs.
  void declare_memory(Options& options);

  /// Throws DeviceError or ValueError unless they can share a model.
  Devices devices() const;
  /// Those of one rank among several, with the ranks' shares.
  Devices devices_of_rank() const;
  Checkpoint open() const { return open_checkpoint(model, adapter); }
};

}  // namespace treadle::cli
