#pragma once

#include <memory>
#include <optional>

#include "cluster/transport.h"

namespace treadle::cluster {

/// What mpirun has told this process.
struct JobPlace {
  int rank = 0;
  int size = 0;
};

/// Nothing unless the process is one of several ranks. It reads the environment, and needs no MPI.
std::optional<JobPlace> find_job();

/// Loads the MPI module and joins the job, once in a process. Throws UnsupportedError if the module is missing, or is
/// for another MPI than the one that started the job.
std::unique_ptr<Transport> join_job(const JobPlace& place);

}  // namespace treadle::cluster
