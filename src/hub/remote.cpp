#include "hub/remote.h"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <utility>

#include "base/fail.h"
#include "base/files.h"
#include "base/log.h"
#include "base/sizes.h"
#include "io/json.h"

namespace treadle::hub {
namespace {

using namespace std::chrono_literals;

constexpr int kLookupTries = 4;
constexpr int kDownloadTries = 6;
constexpr std::chrono::milliseconds kFirstPause = 250ms;
/// The hub counts requests in windows of five minutes.
constexpr std::int64_t kLongestRetryAfter = 301;
constexpr std::size_t kMaxListingBytes = 1U << 24U;

void pause_after(const TransientError& error, int failures, const Heartbeat& heartbeat) {
  const auto asked = std::chrono::duration_cast<std::chrono::seconds>(error.retry_after()).count();
  if (asked > 1) log(LogLevel::info, "{}; waiting {} seconds, as it asks", error.what(), asked);
  log(LogLevel::debug, "{}; trying again", error.what());
  sleep_with(heartbeat, std::max<std::chrono::milliseconds>(kFirstPause * (1 << (failures - 1)), error.retry_after()));
}

/// In seconds. The hub's own header is such as `"api";r=0;t=55`: no request remains for 55 seconds.
std::int64_t asked_pause(const Response& response) {
  const std::string_view limit = response.header("ratelimit");
  const std::size_t reset = limit.find("t=");
  if (response.status != 429 || reset == std::string_view::npos) return response.number("retry-after").value_or(0);
  std::int32_t seconds = 0;
  std::from_chars(limit.data() + reset + 2, limit.data() + limit.size(), seconds);
  return std::int64_t{seconds} + 1;
}

std::string_view bare_etag(std::string_view etag) {
  if (etag.starts_with("W/")) etag.remove_prefix(2);
  if (etag.size() >= 2 && etag.starts_with('"') && etag.ends_with('"')) etag = etag.substr(1, etag.size() - 2);
  return etag;
}

/// Nothing if a header is missing, or is not safe in a path.
std::optional<FileVersion> described_version(const Response& response, const std::string& name) {
  // For a large file, the linked headers describe the content and the plain ones may describe its pointer.
  const std::string_view linked_etag = response.header("x-linked-etag");
  const std::string_view etag = bare_etag(linked_etag.empty() ? response.header("etag") : linked_etag);
  const std::string_view commit = response.header("x-repo-commit");
  std::optional<std::int64_t> bytes = response.number("x-linked-size");
  if (!bytes && response.status == 200) bytes = response.number("content-length");
  if (!bytes || !is_plain_name(etag) || !is_plain_name(commit)) return std::nullopt;
  return FileVersion{name, std::string(commit), std::string(etag), *bytes};
}

}  // namespace

RemoteRepository::RemoteRepository(const Settings& settings, std::string name)
    : settings_(settings), name_(std::move(name)), http_(settings) {}

Lookup RemoteRepository::look_up(const std::string& revision, const std::string& file, bool may_retry) {
  for (int tries = 1;; ++tries) {
    try {
      const Response response = http_.head(file_path(revision, file));
      const std::string_view code = response.header("x-error-code");
      if (response.status == 404 && (code.empty() || code == "EntryNotFound"))
        return {.is_surely_absent = !code.empty()};
      if (response.status >= 400) fail_with_status(response, file);
      std::optional<FileVersion> version = described_version(response, file);
      if (!version) {
        fail<NetworkError>("{} gave no valid commit, ETag and size for {} of {}. Check HF_ENDPOINT and any proxy.",
                           http_.origin(), printable(file), name_);
      }
      if (revision != "main") version->commit = revision;
      return {.file = std::move(version)};
    } catch (const TransientError& error) {
      if (!may_retry || tries == kLookupTries) throw;
      pause_after(error, tries, settings_.heartbeat);
    }
  }
}

void RemoteRepository::download(const FileVersion& file, PartialBlob& blob, const ProgressCallback& progress) {
  std::int64_t furthest = blob.size();
  int failures = 0;
  while (blob.size() < file.bytes) {
    try {
      download_rest(file, blob, progress);
    } catch (const TransientError& error) {
      // A poor connection that keeps getting further is given all the tries that it needs.
      failures = blob.size() > furthest ? 1 : failures + 1;
      furthest = std::max(furthest, blob.size());
      if (failures == kDownloadTries) {
        fail<NetworkError>("the download of {} stopped at {} of {}: {}. Run the command again to resume it.",
                           printable(file.name), format_bytes(blob.size()), format_bytes(file.bytes), error.what());
      }
      pause_after(error, failures, settings_.heartbeat);
    }
  }
}

void RemoteRepository::download_rest(const FileVersion& file, PartialBlob& blob, const ProgressCallback& progress) {
  const std::int64_t start = blob.size();
  const auto report = [&] {
    if (progress) progress({.task = file.name, .done = blob.size(), .total = file.bytes});
  };
  const auto start_again = [&](std::string_view reason) {
    blob.restart();
    throw TransientError(fmt::format("{} {}", http_.origin(), reason));
  };

  bool is_first_piece = true;
  const auto take = [&](const Response& response, std::string_view piece) {
    if (std::exchange(is_first_piece, false)) {
      if (response.status != 206) {
        blob.restart();
      } else if (!response.header("content-range").starts_with(fmt::format("bytes {}-", start))) {
        start_again("sent another part of the file than was asked for");
      }
    }
    if (std::ssize(piece) > file.bytes - blob.size()) {
      blob.restart();
      fail<NetworkError>("{} sent more than the {} bytes of {}. Check HF_ENDPOINT and any proxy.", http_.origin(),
                         file.bytes, printable(file.name));
    }
    blob.append(piece);
    report();
  };

  report();
  const Response response = http_.get(file_path(file.commit, file.name), start, take);
  if (response.status == 416) start_again("refused to resume");
  if (response.status / 100 != 2) fail_with_status(response, file.name);
  if (blob.size() < file.bytes) throw TransientError(fmt::format("{} ended the file early", http_.origin()));
}

std::optional<std::vector<std::string>> RemoteRepository::list_files() {
  try {
    std::string body;
    http_.get(fmt::format("/api/models/{}/revision/main", name_), 0, [&](const Response&, std::string_view piece) {
      body += piece;
      if (body.size() > kMaxListingBytes) fail<LimitError>("the list is larger than {} bytes", kMaxListingBytes);
    });
    std::vector<std::string> names;
    for (const JsonValue& file : JsonValue::parse(body, "the answer").at("siblings").elements()) {
      names.push_back(file.get<std::string>("rfilename"));
    }
    return names;
  } catch (const Error& error) {
    log(LogLevel::debug, "cannot list the files of {}: {}", name_, error.what());
    return std::nullopt;
  }
}

std::string RemoteRepository::file_path(const std::string& revision, const std::string& file) const {
  return fmt::format("/{}/resolve/{}/{}", name_, revision, escape_path(file));
}

void RemoteRepository::fail_with_status(const Response& response, const std::string& file) const {
  const int status = response.status;
  const std::string& origin = http_.origin();
  const std::string_view code = response.header("x-error-code");
  const std::string_view token_advice =
      settings_.token.empty() ? "set HF_TOKEN to a token of yours" : "check that your token is valid and may read it";
  if (code == "GatedRepo") {
    fail<NetworkError>("{} is gated (HTTP {}). Accept its terms at {}/{}, and {}.", name_, status, origin, name_,
                       token_advice);
  }
  // The hub does not tell a stranger whether a private repository exists.
  if (status == 401 || status == 403 || code == "RepoNotFound") {
    fail<NetworkError>("{} has no model {} that you may read (HTTP {}). Check the name; if the model is private, {}.",
                       origin, name_, status, token_advice);
  }
  const std::string message = fmt::format("{} answered HTTP {} for {} of {}", origin, status, printable(file), name_);
  if (status != 408 && status != 429 && status < 500) throw NetworkError(message);
  const std::int64_t seconds = std::min(asked_pause(response), kLongestRetryAfter);
  throw TransientError(message, std::chrono::seconds(seconds));
}

}  // namespace treadle::hub
