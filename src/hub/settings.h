#pragma once

#include <chrono>
#include <filesystem>
#include <string>

#include "base/heartbeat.h"

namespace treadle::hub {

/// What the environment says about the hub, with the names and defaults of huggingface_hub.
struct Settings {
  std::filesystem::path cache;
  /// With no slash at its end.
  std::string endpoint;
  /// Empty if there is none. Never part of a message.
  std::string token;
  bool offline = false;
  /// For the whole answer to a question about a file.
  std::chrono::seconds metadata_timeout{};
  /// For a download to connect, and for each silence in it.
  std::chrono::seconds download_timeout{};
  /// Each is empty if the system's certificates are to be used.
  std::string ca_file;
  std::string ca_folder;

  /// The caller's own, for whenever the hub or a lock keeps it waiting.
  Heartbeat heartbeat;
};

/// Throws ValueError, naming the variable.
Settings settings_from_environment();

}  // namespace treadle::hub
