// The only file that knows MPI. It is a module of its own, so that the program starts where MPI is not installed.
// No result is checked, since by default MPI ends the job at any error, with a message.

#include <mpi.h>

#include <algorithm>
#include <array>
#include <list>
#include <utility>

#include "cluster/transport.h"
#include "treadle/error.h"

namespace treadle::cluster {
namespace {

constexpr int kTag = 0;

/// A message on its way.
struct Transfer {
  Bytes bytes;
  MPI_Request request = MPI_REQUEST_NULL;

  int size() const { return static_cast<int>(bytes.size()); }

  bool has_ended() {
    int ended = 0;
    MPI_Test(&request, &ended, MPI_STATUS_IGNORE);
    return ended != 0;
  }
};

class MpiTransport final : public Transport {
 public:
  MpiTransport() {
    int level = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level);
    if (level < MPI_THREAD_SERIALIZED) throw UnsupportedError("this MPI cannot be called from a second thread");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    incoming_.resize(size_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  std::string host() const override {
    std::array<char, MPI_MAX_PROCESSOR_NAME> name{};
    int length = 0;
    MPI_Get_processor_name(name.data(), &length);
    return {name.data(), static_cast<std::size_t>(length)};
  }

  void send(int to, Bytes message) override {
    Transfer& out = outgoing_.emplace_back(Transfer{std::move(message)});
    MPI_Isend(out.bytes.data(), out.size(), MPI_BYTE, to, kTag, MPI_COMM_WORLD, &out.request);
  }

  std::optional<Bytes> receive(int from) override {
    std::optional<Transfer>& in = incoming_[from];
    // Open MPI reads the network only after a probe has found nothing, so it is the second that sees a new message.
    for (int probes = 0; probes < 2 && !in; ++probes) {
      int found = 0;
      MPI_Status status;
      MPI_Iprobe(from, kTag, MPI_COMM_WORLD, &found, &status);
      if (found == 0) continue;
      int size = 0;
      MPI_Get_count(&status, MPI_BYTE, &size);
      in = Transfer{Bytes(size)};
      MPI_Irecv(in->bytes.data(), size, MPI_BYTE, from, kTag, MPI_COMM_WORLD, &in->request);
    }
    if (!in || !in->has_ended()) return std::nullopt;
    Bytes message = std::move(in->bytes);
    in.reset();
    return message;
  }

  bool progress() override {
    outgoing_.remove_if([](Transfer& out) { return out.has_ended(); });
    return !outgoing_.empty() || std::ranges::any_of(incoming_, [](const auto& in) { return in.has_value(); });
  }

  void close() override {
    for (Transfer& out : outgoing_) MPI_Wait(&out.request, MPI_STATUS_IGNORE);
    MPI_Finalize();
  }

 private:
  int rank_ = 0;
  int size_ = 0;
  std::list<Transfer> outgoing_;
  /// By their sender.
  std::vector<std::optional<Transfer>> incoming_;
};

}  // namespace

Transport* treadle_mpi_transport_1() { return new MpiTransport; }

}  // namespace treadle::cluster
