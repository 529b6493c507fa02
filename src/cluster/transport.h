#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace treadle::cluster {

using Bytes = std::vector<std::byte>;

/// MPI counts bytes in an int.
inline constexpr std::int64_t kLongestMessage = std::numeric_limits<int>::max();

/// Carries messages between the ranks of a job: whole, and in order between any two. It serves one thread at a time,
/// and only close() waits.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  /// The name of this rank's machine.
  virtual std::string host() const = 0;

  virtual void send(int to, Bytes message) = 0;

  /// The next message from that rank, if all of it is here.
  virtual std::optional<Bytes> receive(int from) = 0;

  /// Moves on the messages that are part of the way out or in, and says whether any still is.
  virtual bool progress() = 0;

  /// Waits for every other rank to call it too. A rank that ends without it has failed.
  virtual void close() = 0;
};

/// All that the MPI module exports. The caller owns the result. The number changes with the class above.
extern "C" Transport* treadle_mpi_transport_1();

}  // namespace treadle::cluster
