#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/progress.h"
#include "cli/load/outcome.h"
#include "cli/load/workload.h"

namespace treadle::cli::load {

/// Where a server is.
struct Address {
  /// Takes an HTTP or HTTPS address, with or without a final /v1. Throws UsageError.
  static Address parse(const std::string& url);

  std::string root;  ///< What the paths of routes are added to.
  std::string port;
  bool is_loopback = false;
};

/// Makes requests of one server, from one thread. It follows no redirect, and uses no proxy for loopback.
class Client {
 public:
  /// `api_key` may be empty. `timeout` is the seconds that a request may take in all.
  Client(Address address, std::string api_key, double timeout);

  const Address& address() const { return address_; }

  /// The status that a GET has within a few seconds: 0 if there is none yet, and -1 if nothing listens.
  long probe(std::string_view path) const;

  /// Sends each job once it is due and fewer than `concurrency` are open. The outcomes are in the jobs' order.
  /// `progress` is called several times a second.
  std::vector<Outcome> run(Workload& workload, std::int64_t concurrency, const ProgressCallback& progress) const;

 private:
  class Transfer;
  using Handle = std::unique_ptr<void, void (*)(void*)>;

  Handle open(std::string_view path, double timeout) const;

  Address address_;
  std::string api_key_;
  double timeout_;
};

}  // namespace treadle::cli::load
