#include "base/child_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "base/file_descriptor.h"

namespace treadle {
namespace {

constexpr const char* kShell = "/bin/sh";
constexpr auto kTimeToEnd = std::chrono::seconds(10);

[[noreturn]] void become_shell(const char* command, int input, int output) {
  ::setpgid(0, 0);
  // For a parent that is killed before it can stop the group.
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  std::signal(SIGPIPE, SIG_DFL);
  std::signal(SIGTERM, SIG_DFL);
  ::dup2(input, STDIN_FILENO);
  ::dup2(output, STDOUT_FILENO);
  ::dup2(output, STDERR_FILENO);
  ::execl(kShell, "sh", "-c", command, nullptr);
  ::_exit(127);
}

}  // namespace

ChildProcess::ChildProcess(const std::string& command, const std::filesystem::path& log) {
  const FileDescriptor input(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  if (!input) fail_with_errno("open", "/dev/null");
  const FileDescriptor output(::open(log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!output) fail_with_errno("write", log);

  // The shell's children become ours when it ends, so that we can wait for them too.
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  id_ = ::fork();
  if (id_ < 0) fail_with_errno("start", kShell);
  if (id_ == 0) become_shell(command.c_str(), input.get(), output.get());
  // Either side may come first.
  ::setpgid(id_, id_);
}

ChildProcess::~ChildProcess() {
  const auto is_any_left = [&] {
    int ended = 0;
    while ((ended = ::waitpid(-id_, nullptr, WNOHANG)) > 0) {
    }
    return ended == 0;
  };
  if (is_any_left()) ::kill(-id_, SIGTERM);
  const auto deadline = std::chrono::steady_clock::now() + kTimeToEnd;
  while (is_any_left()) {
    if (std::chrono::steady_clock::now() > deadline) ::kill(-id_, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

std::optional<int> ChildProcess::exit_status() {
  int status = 0;
  if (!status_ && ::waitpid(id_, &status, WNOHANG) == id_) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return status_;
}

}  // namespace treadle
