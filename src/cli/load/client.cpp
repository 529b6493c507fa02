#include "cli/load/client.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <utility>

#include "base/fail.h"

namespace treadle::cli::load {
namespace {

constexpr double kProbeSeconds = 3;
constexpr double kProgressSeconds = 0.1;

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

bool names_loopback(const std::string& host) {
  in_addr address{};
  if (::inet_pton(AF_INET, host.c_str(), &address) == 1) return host.starts_with("127.") || address.s_addr == 0;
  return host == "[::1]" || curl_strequal(host.c_str(), "localhost") != 0 || host.ends_with(".localhost");
}

long status_of(CURL* curl) {
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  return status;
}

std::size_t discard(char* /*data*/, std::size_t /*one*/, std::size_t bytes, void* /*user*/) { return bytes; }

}  // namespace

Address Address::parse(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  const auto part = [&](CURLUPart which, unsigned flags = 0) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, flags);
    const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
    return std::string(text == nullptr ? "" : text);
  };
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK ||
      (part(CURLUPART_SCHEME) != "http" && part(CURLUPART_SCHEME) != "https")) {
    fail<UsageError>("it must be an address such as http://127.0.0.1:8080");
  }
  if (url.find_first_of("@?#") != std::string::npos) fail<UsageError>("it may hold no user, query or fragment");

  std::string root = part(CURLUPART_URL);
  for (const std::string_view tail : {"/", "/v1"}) {
    if (root.ends_with(tail) && !root.ends_with("//v1")) root.erase(root.size() - tail.size());
  }
  return {root, part(CURLUPART_PORT, CURLU_DEFAULT_PORT), names_loopback(part(CURLUPART_HOST))};
}

/// One request, which is part of `multi` for as long as it lives.
class Client::Transfer {
 public:
  Transfer(CURLM* multi, Handle handle, const Job& job, std::size_t index, const Stopwatch& clock)
      : multi_(multi),
        handle_(std::move(handle)),
        index_(index),
        clock_(clock),
        reader_(job.max_tokens, clock.seconds()) {
    curl_easy_setopt(handle_.get(), CURLOPT_COPYPOSTFIELDS, job.body.c_str());
    curl_easy_setopt(handle_.get(), CURLOPT_WRITEFUNCTION, &Transfer::write);
    curl_easy_setopt(handle_.get(), CURLOPT_WRITEDATA, this);
    if (curl_multi_add_handle(multi_, handle_.get()) != CURLM_OK) fail<NetworkError>("libcurl refused a request");
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { curl_multi_remove_handle(multi_, handle_.get()); }

  std::size_t index() const { return index_; }

  Outcome end(CURLcode code) {
    return reader_.end(status_of(handle_.get()), code == CURLE_OK ? "" : curl_easy_strerror(code), clock_.seconds());
  }

 private:
  static std::size_t write(char* data, std::size_t /*one*/, std::size_t bytes, void* user) noexcept {
    Transfer& self = *static_cast<Transfer*>(user);
    return self.reader_.read(status_of(self.handle_.get()), {data, bytes}, self.clock_.seconds()) ? bytes : 0;
  }

  CURLM* multi_;
  Handle handle_;
  std::size_t index_;
  const Stopwatch& clock_;
  OutcomeReader reader_;
};

Client::Client(Address address, std::string api_key, double timeout)
    : address_(std::move(address)), api_key_(std::move(api_key)), timeout_(timeout) {
  if (std::ranges::any_of(api_key_, [](unsigned char byte) { return byte < ' '; })) {
    fail<UsageError>("the API key holds a control character");
  }
  if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) fail<NetworkError>("libcurl could not be started");
}

Client::Handle Client::open(std::string_view path, double timeout) const {
  Handle handle(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = handle.get();
  if (curl == nullptr) fail<NetworkError>("libcurl could not make a request");
  curl_easy_setopt(curl, CURLOPT_URL, (address_.root + std::string(path)).c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "treadle");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, std::lround(timeout * 1000));
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &discard);
  if (address_.is_loopback) curl_easy_setopt(curl, CURLOPT_PROXY, "");
  if (!api_key_.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, api_key_.c_str());
  }
  return handle;
}

long Client::probe(std::string_view path) const {
  const Handle handle = open(path, kProbeSeconds);
  return curl_easy_perform(handle.get()) == CURLE_COULDNT_CONNECT ? -1 : status_of(handle.get());
}

std::vector<Outcome> Client::run(Workload& workload, std::int64_t concurrency, const ProgressCallback& progress) const {
  // Without the empty header, a long body would wait for leave to be sent.
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(curl_slist_append(nullptr, "Content-Type: application/json"), "Expect:"), curl_slist_free_all);
  const std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi(curl_multi_init(), curl_multi_cleanup);
  const Stopwatch clock;
  std::map<CURL*, Transfer> transfers;
  std::vector<Outcome> outcomes;
  std::optional<Job> job = workload.next();
  const auto can_send = [&] { return job && std::ssize(transfers) < concurrency; };

  while (job || !transfers.empty()) {
    const double wait = std::clamp(can_send() ? job->due - clock.seconds() : kProgressSeconds, 0.0, kProgressSeconds);
    CURLMcode code = curl_multi_poll(multi.get(), nullptr, 0, static_cast<int>(std::ceil(wait * 1000)), nullptr);
    for (; can_send() && job->due <= clock.seconds(); job = workload.next()) {
      Handle handle = open(workload.path(), timeout_);
      CURL* curl = handle.get();
      curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
      transfers.try_emplace(curl, multi.get(), std::move(handle), *job, outcomes.size(), clock);
      outcomes.emplace_back();
    }
    int left = 0;
    if (code == CURLM_OK) code = curl_multi_perform(multi.get(), &left);
    if (code != CURLM_OK) fail<NetworkError>("libcurl failed: {}", curl_multi_strerror(code));
    while (const CURLMsg* message = curl_multi_info_read(multi.get(), &left)) {
      const auto ended = transfers.find(message->easy_handle);
      outcomes[ended->second.index()] = ended->second.end(message->data.result);
      transfers.erase(ended);
    }
    progress({"requests", std::ssize(outcomes) - std::ssize(transfers), workload.size(), ProgressUnit::items});
  }
  return outcomes;
}

}  // namespace treadle::cli::load
