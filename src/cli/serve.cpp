#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/log.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/serve_options.h"
#include "server/metrics.h"
#include "server/routes.h"

namespace treadle::cli {
namespace {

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

class ServeCommand final : public Command {
 public:
  void declare(Options& options) override { options_.declare(options); }

  int run() override {
    options_.warn_of_unread_variables();
    server::Metrics metrics;
    server::Service service(options_.open_models(), options_.common.devices(), options_.service, metrics);
    for (const server::ServedModel* model : service.models()) {
      log(LogLevel::info, "{} is served to {}, with a context of {} tokens", escape_controls(model->name()),
          name_of(model->task), model->context);
    }

    const StopSignal stop;
    options_.http.metrics = &metrics;
    server::HttpServer http(options_.http, server::all_routes(service, metrics));
    if (!http.on_loopback() && options_.http.api_keys.empty()) {
      log(LogLevel::warning, "there is no --api-key, so whoever reaches this address can use the models");
    }
    // Scripts wait for this line, so it does not depend on the level of the log.
    fmt::print(stderr, "listening on {}\n", http.url());

    stop.wait();
    http.drain();
    log(LogLevel::info, "finishing the requests in progress. A second signal stops at once");
    if (!http.wait_until_drained(std::chrono::seconds(options_.drain_seconds))) {
      report_error(fmt::format("requests were still in progress after {} seconds", options_.drain_seconds));
      // The destructors would wait for a step, which may have stalled.
      std::_Exit(1);
    }
    return 0;
  }

 private:
  ServeOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_serve_command() { return std::make_unique<ServeCommand>(); }

}  // namespace treadle::cli
