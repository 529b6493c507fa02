#pragma once

#include <memory>

#include "cli/command.h"
#include "engine/engine.h"

namespace treadle::cli {

/// This process as a rank of a job that mpirun started, or as the only one. Rank 0 speaks for the job, and ends it.
class Rank {
 public:
  Rank();
  ~Rank();

  /// Joins the job, if there is one. Throws what cluster::join_job() does.
  void join();

  bool is_first() const;

  int run(Command& command);

  /// Both return the status of the process, if they return.
  int end(int status);
  int fail(const char* message, int status);

 private:
  /// Null unless there are several ranks.
  std::unique_ptr<cluster::Peers> peers_;
};

/// cluster::lead(), from whose start on another rank's failure ends this process at once. Until then it is kept back,
/// since what is wrong with a command line or a file is usually wrong for rank 0 as well.
std::unique_ptr<Engine> lead_ranks(cluster::Peers& peers, const Checkpoint& checkpoint, const Devices& devices,
                                   const EngineOptions& options);

}  // namespace treadle::cli
