#include "server/http/router.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "base/fail.h"
#include "base/files.h"
#include "server/errors.h"

namespace treadle::server {
namespace {

bool matches(std::string_view pattern, std::string_view path) {
  return pattern.ends_with('*') ? path.starts_with(pattern.substr(0, pattern.size() - 1)) : path == pattern;
}

/// Such as "GET, HEAD, OPTIONS". Empty if no route has the path.
std::string methods_at(const std::vector<Route>& routes, std::string_view path) {
  std::string methods;
  for (const Route& route : routes) {
    if (!matches(route.path, path) || methods.find(route.method) != std::string::npos) continue;
    methods += route.method == "GET" ? "GET, HEAD, " : route.method + ", ";
  }
  return methods.empty() ? methods : methods + "OPTIONS";
}

/// What a browser asks before it lets a page of another origin send a key or JSON.
Headers preflight_headers(const Request& request, const std::string& methods) {
  Headers headers{{"Access-Control-Allow-Methods", methods}, {"Access-Control-Max-Age", "600"}};
  if (const auto wanted = request.header("access-control-request-headers")) {
    headers.emplace_back("Access-Control-Allow-Headers", *wanted);
  }
  return headers;
}

}  // namespace

HandlerPool::HandlerPool(int threads) {
  for (int i = 0; i < threads; ++i) threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
}

void HandlerPool::add(Call call) {
  const std::lock_guard lock(mutex_);
  waiting_.push_back(std::move(call));
  added_.notify_one();
}

void HandlerPool::remove_abandoned() {
  const std::lock_guard lock(mutex_);
  waiting_.remove_if([](const Call& call) { return !call.responder.connected(); });
}

void HandlerPool::work(const std::stop_token& stop) {
  while (true) {
    std::unique_lock lock(mutex_);
    if (!added_.wait(lock, stop, [&] { return !waiting_.empty(); })) return;
    const Call call = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    try {
      if (call.responder.connected()) call.route->handler(call.request, call.responder);
    } catch (...) {
      call.responder.fail(std::current_exception());
    }
  }
}

Router::Router(std::vector<Route> routes, Guards guards, int handler_threads)
    : routes_(std::move(routes)), guards_(std::move(guards)), quick_(1), slow_(handler_threads) {}

Admission Router::admit(const Request& request) const {
  Admission admission;
  try {
    decide(request, admission);
  } catch (const ApiError& error) {
    admission.answer = error_response(error);
  }
  return admission;
}

void Router::decide(const Request& request, Admission& admission) const {
  const std::string method = request.method == "HEAD" ? "GET" : request.method;
  const auto route = std::ranges::find_if(
      routes_, [&](const Route& r) { return r.method == method && matches(r.path, request.path); });
  if (route != routes_.end()) admission.route = &*route;

  guards_.check_host(request);
  admission.headers = guards_.check_origin(request);
  if (admission.route != nullptr) {
    if (!route->open) guards_.check_key(request);
    return;
  }

  const std::string methods = methods_at(routes_, request.path);
  if (methods.empty()) throw ApiError(404, fmt::format("there is no route {}", printable(request.path)), "unknown_url");
  const bool is_other_origin = !admission.headers.empty();
  admission.headers.emplace_back("Allow", methods);
  if (method != "OPTIONS") {
    throw ApiError(405,
                   fmt::format("{} takes {}, not {}", printable(request.path), methods, printable(request.method)));
  }
  admission.answer = {.status = 204, .headers = is_other_origin ? preflight_headers(request, methods) : Headers()};
}

}  // namespace treadle::server
