// The target of the server, from the bytes of a request to the end of its answer, with no socket between.

#include <fmt/core.h>

#include <semaphore>
#include <string>
#include <vector>

#include "fuzz/targets.h"
#include "server/errors.h"
#include "server/http/exchange.h"
#include "server/http/message.h"
#include "server/http/router.h"
#include "server/metrics.h"
#include "server/routes.h"
#include "server/service.h"
#include "support/test_file.h"

namespace treadle::fuzz {
namespace {

using namespace server;

std::vector<ModelSource> sources() {
  const EngineOptions small{.memory = {.context = 128, .sequences = 4}, .chunk = 64};
  return {{.checkpoint = Checkpoint("chat"), .names = {"chat"}, .engine = small},
          {.checkpoint = Checkpoint(test::test_file("models/fixtures/embedding/bert")), .names = {"embed"}},
          {.checkpoint = Checkpoint(test::test_file("models/fixtures/embedding/bert-ranker")), .names = {"rank"}}};
}

struct Site {
  Metrics metrics;
  Service service{sources(), open_device("cpu", {.threads = 1}), {}, metrics};
  Router router{all_routes(service, metrics), Guards({}, true), 1};
};

std::string http_text(std::string_view input) {
  if (!input.starts_with('{')) return std::string(input);
  const JsonValue call = JsonValue::parse(input, "the input");
  const std::string body = call.at("body").dump();
  return fmt::format("POST {} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{}",
                     call.get<std::string>("path"), body.size(), body);
}

Request read_request(std::string text) {
  RequestParser parser(HttpLimits().header_bytes);
  RequestHead head;
  if (!parser.read_head(text, head)) throw FormatError("the head is cut short");
  Request request = request_of(head);
  if (!parser.done()) parser.read_body(text);
  request.body = parser.body();
  return request;
}

/// Leaves after so many parts of the answer, as a client may: a request can rightly ask for hours of work.
Exchange::Output answer(const Route& route, const Request& request) {
  std::counting_semaphore<> woken(0);
  const auto exchange = std::make_shared<Exchange>(HttpLimits().unsent_bytes, [&] { woken.release(); });
  const Responder responder(exchange);
  try {
    route.handler(request, responder);
  } catch (const Error& error) {
    responder.fail(error);
  }
  Exchange::Output all;
  for (int parts = 0; parts < 20 && !all.complete && woken.try_acquire_for(std::chrono::seconds(2)); ++parts) {
    Exchange::Output part = exchange->take();
    if (part.head) all.head = part.head;
    all.events += part.events;
    all.complete = part.complete;
  }
  exchange->disconnect();
  return all;
}

}  // namespace

/// The text of an HTTP request, or an object with the "path" and the "body" of one.
void request(std::string_view input) {
  static Site site;
  const Request request = read_request(http_text(input));
  const Admission admission = site.router.admit(request);
  const Exchange::Output output =
      admission.answer ? Exchange::Output{admission.answer} : answer(*admission.route, request);
  require(is_utf8(output.events), "events are UTF-8");
  require(output.events.find("server_error") == std::string::npos, output.events);
  if (!output.head) return;
  const Response& response = *output.head;
  head_text(response, Framing::length, true);
  require(response.status != 500, response.body);
  require(response.content_type != "application/json" || response.body.empty() || is_json(response.body), "it is JSON");
  if (response.status >= 400) throw ValueError(response.body);
}

}  // namespace treadle::fuzz
