#include "cli/rank.h"

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/environment.h"
#include "base/fail.h"
#include "cli/output.h"
#include "cluster/launch.h"
#include "cluster/pipeline.h"

namespace treadle::cli {
namespace {

void keep_quiet() {
  if (environment("TREADLE_LOG") != "debug") ::setenv("TREADLE_LOG", "error", 1);
  if (std::freopen("/dev/null", "w", stdout) == nullptr) fail<FileError>("/dev/null cannot be opened");
}

[[noreturn]] void exit_with(const std::string& cause) {
  report_error(cause);
  std::_Exit(1);
}

void terminate_self(int /*signal*/) { ::kill(::getpid(), SIGTERM); }

}  // namespace

Rank::Rank() = default;
Rank::~Rank() = default;

void Rank::join() {
  const std::optional<cluster::JobPlace> place = cluster::find_job();
  if (!place) return;
  if (place->rank > 0) keep_quiet();
  // mpirun answers SIGTERM by killing the job, but passes this one on to every rank.
  std::signal(SIGUSR2, place->rank == 0 ? terminate_self : SIG_IGN);
  peers_ = std::make_unique<cluster::Peers>(cluster::join_job(*place));
  if (!is_first()) peers_->on_failure(exit_with);
}

bool Rank::is_first() const { return !peers_ || peers_->rank() == 0; }

int Rank::run(Command& command) { return peers_ ? command.run_split(*peers_) : command.run(); }

int Rank::end(int status) {
  if (peers_ && status == 0) peers_->close();
  return status;
}

int Rank::fail(const char* message, int status) {
  if (is_first()) {
    report_error(message);
    return status;
  }
  // If this rank ended now, mpirun would kill rank 0 before it had told anyone why.
  peers_->report(message);
  std::signal(SIGTERM, SIG_DFL);
  while (true) ::pause();
}

std::unique_ptr<Engine> lead_ranks(cluster::Peers& peers, const Checkpoint& checkpoint, const Devices& devices,
                                   const EngineOptions& options) {
  peers.on_failure(exit_with);
  return cluster::lead(peers, checkpoint, devices, options);
}

}  // namespace treadle::cli
