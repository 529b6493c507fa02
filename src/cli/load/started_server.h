#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "base/child_process.h"
#include "cli/load/client.h"

namespace treadle::cli::load {

/// Runs a shell command that serves at the client's address, with its output in `folder`/server-PORT.log, and returns
/// once the server is healthy. `keep_waiting` is called meanwhile, and may throw.
///
/// Throws a NetworkError if something listens there already, or the command ends, or `timeout` seconds pass.
std::unique_ptr<ChildProcess> start_server(const std::string& command, const Client& client,
                                           const std::filesystem::path& folder, double timeout,
                                           const std::function<void()>& keep_waiting);

}  // namespace treadle::cli::load
