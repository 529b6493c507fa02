#include "server/completions/routes.h"

#include "server/completions/handlers.h"
#include "server/errors.h"

namespace treadle::server {

std::vector<Route> completion_routes(Service& service) {
  const auto post = [&service](const char* path, decltype(&complete_chat) handler) {
    return Route{"POST", path, [&service, handler](const Request& request, const Responder& client) {
                   const JsonValue body = parse_body(request);
                   handler(service, service.find(Task::generate, body.find<std::string>("model")), body, client);
                 }};
  };
  return {post("/v1/chat/completions", complete_chat), post("/chat/completions", complete_chat),
          post("/v1/completions", complete_text),      post("/completion", complete_as_llama),
          post("/completions", complete_as_llama),     post("/apply-template", apply_template)};
}

}  // namespace treadle::server
