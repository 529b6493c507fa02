#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace treadle {

/// A shell command that runs in a process group of its own, so that it can be stopped with all that it starts.
class ChildProcess {
 public:
  /// It reads nothing, and both of its outputs replace the file `log`. Throws FileError.
  ChildProcess(const std::string& command, const std::filesystem::path& log);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  /// Sends the group SIGTERM, and SIGKILL if any of it is left ten seconds later. Returns when all of it has ended.
  ~ChildProcess();

  /// Nothing while the command runs. A signal gives 128 plus its number, as in a shell.
  std::optional<int> exit_status();

 private:
  int id_;
  std::optional<int> status_;
};

}  // namespace treadle
