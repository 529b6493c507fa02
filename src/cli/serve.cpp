#include <cstdio>
#include <cstdlib>

#include "base/log.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/serve_options.h"
#include "cli/stop_signal.h"
#include "server/metrics.h"
#include "server/routes.h"

namespace treadle::cli {
namespace {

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
