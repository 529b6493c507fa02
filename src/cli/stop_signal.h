#pragma once

#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

namespace treadle::cli {

/// Once one is made, the first SIGTERM or SIGINT ends wait(), and the second ends the process.
class StopSignal {
 public:
  StopSignal() {
    sem_init(&posted, 0, 0);
    struct sigaction action{};
    action.sa_handler = receive;
    action.sa_flags = SA_RESTART;
    for (const int signal : {SIGTERM, SIGINT}) sigaction(signal, &action, nullptr);
  }

  bool has_come() const { return received; }

  void wait() const {
    while (!received) sem_wait(&posted);
  }

 private:
  static void receive(int signal) {
    if (received.exchange(true)) _exit(128 + signal);
    sem_post(&posted);
  }

  static inline std::atomic<bool> received = false;
  /// Any thread may get the signal, and a handler can wake another by little else.
  static inline sem_t posted;
};

}  // namespace treadle::cli
