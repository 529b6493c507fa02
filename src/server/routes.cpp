#include "server/routes.h"

#include <initializer_list>

#include "server/completions/routes.h"
#include "server/page/page.h"

namespace treadle::server {

std::vector<Route> all_routes(Service& service, const Metrics& metrics) {
  std::vector<Route> all;
  for (const std::vector<Route>& group : {
           completion_routes(service),
           embedding_routes(service),
           token_routes(service),
           status_routes(service, metrics),
           page::routes(),
       }) {
    all.insert(all.end(), group.begin(), group.end());
  }
  return all;
}

}  // namespace treadle::server
