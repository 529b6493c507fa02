#include "cluster/launch.h"

#include <charconv>
#include <filesystem>
#include <string>
#include <utility>

#include "base/environment.h"
#include "base/fail.h"
#include "base/shared_library.h"

namespace treadle::cluster {
namespace {

/// 0 unless the variable holds a number.
int number_in(const char* variable) {
  const std::string text = environment(variable).value_or("");
  int number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

/// The same in a build folder and under an installation's prefix.
std::filesystem::path module_path() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/treadle/mpi/transport.so";
}

}  // namespace

std::optional<JobPlace> find_job() {
  // Open MPI's, and MPICH's, whose ranks would otherwise each run the whole command.
  for (const auto& [rank, size] :
       {std::pair{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}, {"PMI_RANK", "PMI_SIZE"}}) {
    if (number_in(size) > 1) return JobPlace{number_in(rank), number_in(size)};
  }
  return std::nullopt;
}

std::unique_ptr<Transport> join_job(const JobPlace& place) {
  decltype(treadle_mpi_transport_1)* make = nullptr;
  try {
    SharedLibrary({module_path().c_str()}).bind(make, "treadle_mpi_transport_1");
  } catch (const DeviceError& error) {
    fail<UnsupportedError>("this is one of {} ranks, but treadle's MPI module is not built or not installed: {}",
                           place.size, error.what());
  }
  std::unique_ptr<Transport> transport(make());
  if (transport->size() != place.size) {
    fail<UnsupportedError>(
        "{} ranks were started, but MPI sees {}. Use the mpirun of the MPI that treadle was built with", place.size,
        transport->size());
  }
  return transport;
}

}  // namespace treadle::cluster
