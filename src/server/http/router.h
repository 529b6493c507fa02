#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "server/http/guards.h"
#include "server/http/http.h"

namespace treadle::server {

/// Counts one body towards a total for as long as it lives.
class BodyShare {
 public:
  explicit BodyShare(std::atomic<std::int64_t>& total) : total_(total) {}
  BodyShare(const BodyShare&) = delete;
  BodyShare& operator=(const BodyShare&) = delete;
  ~BodyShare() { resize(0); }

  std::int64_t size() const { return size_; }
  /// Returns the new total.
  std::int64_t resize(std::int64_t size) { return total_ += size - std::exchange(size_, size); }

 private:
  std::atomic<std::int64_t>& total_;
  std::int64_t size_ = 0;
};

/// A request that is ready for its handler.
struct Call {
  const Route* route;
  Request request;
  std::unique_ptr<BodyShare> share;
  Responder responder;
};

/// Threads that run calls in the order of their arrival.
class HandlerPool {
 public:
  explicit HandlerPool(int threads);

  void add(Call call);
  /// Forgets the waiting calls whose clients have left.
  void remove_abandoned();

 private:
  void work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any added_;
  std::list<Call> waiting_;
  std::vector<std::jthread> threads_;
};

/// What becomes of a request, as decided from its head alone.
struct Admission {
  const Route* route = nullptr;    ///< If its path and method have one.
  std::optional<Response> answer;  ///< A refusal, or the answer to OPTIONS. The handler is then not called.
  Headers headers;                 ///< For any answer to it.
};

/// Takes a request past the guards to its handler.
class Router {
 public:
  Router(std::vector<Route> routes, Guards guards, int handler_threads);

  Admission admit(const Request& request) const;
  void dispatch(Call call) { (call.route->quick ? quick_ : slow_).add(std::move(call)); }
  void remove_abandoned() { slow_.remove_abandoned(); }

 private:
  /// Throws an ApiError.
  void decide(const Request& request, Admission& admission) const;

  std::vector<Route> routes_;
  Guards guards_;
  HandlerPool quick_;
  HandlerPool slow_;
};

}  // namespace treadle::server
