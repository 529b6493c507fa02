#pragma once

#include <vector>

#include "server/http/http.h"

namespace treadle::server {

class Service;

/// /v1/chat/completions and /v1/completions, and llama-server's /completion and /apply-template, under each of their
/// paths. docs/api-routes.md lists their fields. `service` must outlive the handlers.
std::vector<Route> completion_routes(Service& service);

}  // namespace treadle::server
