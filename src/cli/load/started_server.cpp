#include "cli/load/started_server.h"

#include <chrono>
#include <thread>

#include "base/fail.h"

namespace treadle::cli::load {
namespace {

bool is_healthy(const Client& client) {
  const long status = client.probe("/health");
  // OpenAI's API has no route for health, so a server may lack one.
  return (status == 404 ? client.probe("/v1/models") : status) == 200;
}

}  // namespace

std::unique_ptr<ChildProcess> start_server(const std::string& command, const Client& client,
                                           const std::filesystem::path& folder, double timeout,
                                           const std::function<void()>& keep_waiting) {
  const Address& address = client.address();
  if (client.probe("/health") >= 0) {
    fail<NetworkError>("something already listens at {}, and would be measured in place of --start", address.root);
  }
  const std::filesystem::path log = folder / fmt::format("server-{}.log", address.port);
  auto server = std::make_unique<ChildProcess>(command, log);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(timeout);
  while (!is_healthy(client)) {
    keep_waiting();
    if (const std::optional<int> status = server->exit_status()) {
      fail<NetworkError>("the server ended with status {} before it was healthy. See {}", *status, log.string());
    }
    if (std::chrono::steady_clock::now() > deadline) {
      fail<NetworkError>("{} was not healthy after {:g} s. See {}", address.root, timeout, log.string());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return server;
}

}  // namespace treadle::cli::load
