#include <cstdio>
#include <cstdlib>
#include <thread>

#include "base/fail.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/rank.h"
#include "cli/serve_options.h"
#include "cli/stop_signal.h"
#include "cluster/pipeline.h"
#include "server/metrics.h"
#include "server/routes.h"

namespace treadle::cli {
namespace {

class ServeCommand final : public Command {
 public:
  void declare(Options& options) override { options_.declare(options); }

  int run() override {
    serve(options_.common.devices(), nullptr);
    return 0;
  }

  int run_split(cluster::Peers& peers) override {
    const Devices devices = options_.common.devices_of_rank();
    if (peers.rank() > 0) {
      // Rank 0 needs this one while it drains, and then tells it to stop.
      for (const int signal : {SIGTERM, SIGINT}) std::signal(signal, SIG_IGN);
      const std::vector<server::ModelSource> sources = open_models(&peers);
      cluster::follow(peers, sources.front().checkpoint, devices, sources.front().engine);
    } else {
      options_.service.make_engine = std::bind_front(lead_ranks, std::ref(peers));
      serve(devices, &peers);
    }
    return 0;
  }

 private:
  std::vector<server::ModelSource> open_models(const cluster::Peers* peers) const {
    std::vector<server::ModelSource> sources = options_.open_models();
    if (peers != nullptr && (sources.size() > 1 || task_of(sources.front()) != Task::generate)) {
      fail<UsageError>("ranks serve one model, which generates text. Serve any other from a process of its own");
    }
    return sources;
  }

  /// `peers` is null unless this is the first of several ranks.
  void serve(const Devices& devices, cluster::Peers* peers) {
    options_.warn_of_unread_variables();
    server::Metrics metrics;
    server::Service service(open_models(peers), devices, options_.service, metrics);
    for (const server::ServedModel* model : service.models()) {
      log(LogLevel::info, "{} is served to {}, with a context of {} tokens", escape_controls(model->name()),
          name_of(model->task), model->context);
    }

    const StopSignal stop;
    // Every step fails from then on, so draining gives each client its error.
    if (peers != nullptr) {
      peers->on_failure([stop](const std::string&) {
        if (!stop.has_come()) std::raise(SIGTERM);
      });
    }
    options_.http.metrics = &metrics;
    server::HttpServer http(options_.http, server::all_routes(service, metrics));
    if (!http.on_loopback() && options_.http.api_keys.empty()) {
      log(LogLevel::warning, "there is no --api-key, so whoever reaches this address can use the models");
    }
    // Scripts wait for this line, so it does not depend on the level of the log.
    fmt::print(stderr, "listening on {}\n", http.url());

    stop.wait();
    service.announce_stop();
    if (options_.grace_seconds > 0 && (peers == nullptr || !peers->has_failed())) {
      log(LogLevel::info, "serving for {} more seconds, while /health fails", options_.grace_seconds);
      std::this_thread::sleep_for(std::chrono::seconds(options_.grace_seconds));
    }
    http.drain();
    log(LogLevel::info, "finishing the requests in progress. A second signal stops at once");
    if (!http.wait_until_drained(std::chrono::seconds(options_.drain_seconds))) {
      report_error(fmt::format("requests were still in progress after {} seconds", options_.drain_seconds));
      // The destructors would wait for a step, which may have stalled.
      std::_Exit(1);
    }
    if (peers != nullptr) peers->check();
  }

  ServeOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_serve_command() { return std::make_unique<ServeCommand>(); }

}  // namespace treadle::cli
