#pragma once

// The route table. To add a group of routes, declare its function here and call it from all_routes().

#include <vector>

#include "server/http/http.h"

namespace treadle::server {

class Service;

/// The service and the metrics must outlive the server that gets these.
std::vector<Route> all_routes(Service& service, const Metrics& metrics);

std::vector<Route> embedding_routes(Service& service);
std::vector<Route> token_routes(const Service& service);
std::vector<Route> status_routes(const Service& service, const Metrics& metrics);

}  // namespace treadle::server
