// The routes that describe the server. All are quick, and none touches the engine.

#include <fmt/format.h>

#include <algorithm>
#include <ctime>

#include "base/files.h"
#include "models/family.h"
#include "server/errors.h"
#include "server/metrics.h"
#include "server/routes.h"
#include "server/service.h"

namespace treadle::server {
namespace {

constexpr std::string_view kModelsPrefix = "/v1/models/";

/// Text from a model's files may be any bytes.
std::string json_text(std::string_view text) { return json_string(text).value_or("null"); }

std::string model_json(const ServedModel& model, std::time_t created) {
  std::vector<std::string> aliases;
  std::ranges::transform(std::span(model.names).subspan(1), std::back_inserter(aliases), json_text);
  return fmt::format(R"({{"id":{},"object":"model","created":{},"owned_by":"treadle","aliases":[{}],"task":"{}",)"
                     R"("meta":{{"architecture":"{}","n_vocab":{},"n_ctx":{},"n_ctx_train":{},"n_embd":{}}}}})",
                     json_text(model.name()), created, fmt::join(aliases, ","), name_of(model.task),
                     model.config.family->name, model.config.vocabulary, model.context, model.config.context,
                     model.task == Task::generate ? model.config.width : model.dimensions);
}

std::string models_json(const Service& service, std::time_t created) {
  std::vector<std::string> models;
  for (const ServedModel* model : service.models()) models.push_back(model_json(*model, created));
  return fmt::format(R"({{"object":"list","data":[{}]}})", fmt::join(models, ","));
}

/// Unlike Service::find(), by its own names only: a client asks here whether a model exists.
const ServedModel& named_model(const Service& service, const std::string& name) {
  for (const ServedModel* model : service.models()) {
    if (std::ranges::count(model->names, name) > 0) return *model;
  }
  throw ApiError(404, fmt::format("there is no model \"{}\". /v1/models lists them", printable(name)),
                 "model_not_found", "model");
}

std::string props_json(const ServedModel& model) {
  const SamplingOptions& sampling = model.defaults.sampling;
  const std::string params =
      fmt::format(R"("n_predict":-1,"temperature":{},"top_k":{},"top_p":{},"min_p":{},"repeat_penalty":{},)"
                  R"("presence_penalty":{},"frequency_penalty":{})",
                  sampling.temperature, sampling.top_k, sampling.top_p, sampling.min_p, sampling.repetition_penalty,
                  sampling.presence_penalty, sampling.frequency_penalty);
  return fmt::format(R"({{"default_generation_settings":{{"n_ctx":{},"params":{{{}}}}},"total_slots":{},)"
                     R"("model_alias":{},"chat_template":{},"bos_token":{},"eos_token":{},)"
                     R"("modalities":{{"vision":false,"audio":false}}}})",
                     model.context, params, model.parallel, json_text(model.name()),
                     json_text(model.chat_template ? model.chat_template->sources()["default"] : ""),
                     json_text(model.chat_defaults.bos_token), json_text(model.chat_defaults.eos_token));
}

}  // namespace

std::vector<Route> status_routes(const Service& service, const Metrics& metrics) {
  const std::time_t started = std::time(nullptr);
  const Handler health = [&service](const Request&, const Responder& client) {
    service.check_health();
    client.send_json(R"({"status":"ok"})");
  };
  const Handler write_metrics = [&metrics](const Request&, const Responder& client) {
    client.send({.body = metrics.text(), .content_type = std::string(Metrics::kContentType)});
  };
  const Handler models = [json = models_json(service, started)](const Request&, const Responder& client) {
    client.send_json(json);
  };
  const Handler one_model = [&service, started](const Request& request, const Responder& client) {
    client.send_json(model_json(named_model(service, request.path.substr(kModelsPrefix.size())), started));
  };
  const Handler props = [&service](const Request& request, const Responder& client) {
    client.send_json(props_json(service.find(std::nullopt, request.parameter("model"))));
  };
  return {{.method = "GET", .path = "/health", .handler = health, .quick = true, .open = true},
          {.method = "GET", .path = "/v1/health", .handler = health, .quick = true, .open = true},
          {.method = "GET", .path = "/metrics", .handler = write_metrics, .quick = true},
          {.method = "GET", .path = "/v1/models", .handler = models, .quick = true},
          {.method = "GET", .path = "/models", .handler = models, .quick = true},
          {.method = "GET", .path = std::string(kModelsPrefix) + '*', .handler = one_model, .quick = true},
          {.method = "GET", .path = "/props", .handler = props, .quick = true}};
}

}  // namespace treadle::server
