#include "hub/settings.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <system_error>

#include "base/ascii.h"
#include "base/environment.h"
#include "base/fail.h"
#include "base/files.h"

namespace treadle::hub {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds kDefaultTimeout{10};
// People write huge numbers to mean "never", and libcurl refuses more than 2^31 milliseconds.
constexpr double kLongestTimeout = 7 * 24 * 3600;
constexpr std::int64_t kMaxTokenFileBytes = 1 << 16;

std::optional<std::string> first_set(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::optional<std::string> value = environment(name)) return value;
  }
  return std::nullopt;
}

std::string trimmed(std::string text) {
  constexpr const char* kSpace = " \t\r\n";
  text.erase(text.find_last_not_of(kSpace) + 1);
  return text.erase(0, text.find_first_not_of(kSpace));
}

bool is_true(const std::optional<std::string>& value) {
  const std::string word = lower_case(trimmed(value.value_or("")));
  return word == "1" || word == "on" || word == "yes" || word == "true";
}

fs::path home_folder() {
  if (const std::optional<std::string> home = environment("HOME")) return *home;
  const passwd* user = ::getpwuid(::getuid());
  if (user == nullptr) fail<ValueError>("there is no home folder to keep models in. Set HF_HOME.");
  return user->pw_dir;
}

/// Replaces $NAME and ${NAME}, as huggingface_hub does. A name that is not set stays.
std::string with_variables(std::string_view text) {
  constexpr std::string_view letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
  std::string result;
  for (std::size_t dollar = 0; (dollar = text.find('$')) != std::string_view::npos;) {
    result += text.substr(0, dollar);
    text.remove_prefix(dollar);
    const bool is_braced = text.starts_with("${") && text.find('}') != std::string_view::npos;
    const std::size_t end = is_braced ? text.find('}') + 1 : std::min(text.find_first_not_of(letters, 1), text.size());
    const std::string name(is_braced ? text.substr(2, end - 3) : text.substr(1, end - 1));
    result += environment(name.c_str()).value_or(std::string(text.substr(0, end)));
    text.remove_prefix(end);
  }
  return result += text;
}

std::optional<fs::path> path_from(std::initializer_list<const char*> names) {
  const std::optional<std::string> value = first_set(names);
  if (!value) return std::nullopt;
  if (*value == "~" || value->starts_with("~/")) return home_folder().native() + with_variables(value->substr(1));
  return with_variables(*value);
}

fs::path hugging_face_home() {
  if (const std::optional<fs::path> home = path_from({"HF_HOME"})) return *home;
  const std::optional<fs::path> caches = path_from({"XDG_CACHE_HOME"});
  return (caches ? *caches : home_folder() / ".cache") / "huggingface";
}

std::string read_endpoint() {
  std::string endpoint = trimmed(environment("HF_ENDPOINT").value_or("https://huggingface.co"));
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  if (!endpoint.starts_with("https://") && !endpoint.starts_with("http://")) {
    fail<ValueError>("HF_ENDPOINT must be an address that starts with https:// or http://");
  }
  return endpoint;
}

std::string read_token(const fs::path& home) {
  std::string source = "HF_TOKEN";
  std::string token = trimmed(first_set({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}).value_or(""));
  const fs::path file = path_from({"HF_TOKEN_PATH"}).value_or(home / "token");
  if (std::error_code error; token.empty() && fs::exists(file, error)) {
    source = display_name(file);
    token = trimmed(read_text_file(file, LineEnds::keep, kMaxTokenFileBytes));
  }
  if (std::ranges::any_of(token, [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    fail<ValueError>("{} must hold one token, with no spaces, line breaks or special characters", source);
  }
  return token;
}

std::chrono::seconds read_timeout(const char* name) {
  const std::string text = trimmed(environment(name).value_or("0"));
  double seconds = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, seconds).ptr != end || !(seconds >= 0)) {
    fail<ValueError>("{} must be a number of seconds, not \"{}\"", name, printable(text));
  }
  if (seconds == 0) return kDefaultTimeout;
  return std::chrono::seconds(static_cast<std::int64_t>(std::ceil(std::min(seconds, kLongestTimeout))));
}

}  // namespace

Settings settings_from_environment() {
  const fs::path home = hugging_face_home();
  Settings settings{
      .cache = path_from({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}).value_or(home / "hub"),
      .endpoint = read_endpoint(),
      .token = is_true(environment("HF_HUB_DISABLE_IMPLICIT_TOKEN")) ? "" : read_token(home),
      .offline = is_true(first_set({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"})),
      .metadata_timeout = read_timeout("HF_HUB_ETAG_TIMEOUT"),
      .download_timeout = read_timeout("HF_HUB_DOWNLOAD_TIMEOUT"),
      .ca_file = first_set({"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}).value_or(""),
      .ca_folder = environment("SSL_CERT_DIR").value_or(""),
  };
  // Python's requests takes a folder in place of a bundle.
  if (std::error_code error; fs::is_directory(settings.ca_file, error)) {
    settings.ca_folder = settings.ca_file;
    settings.ca_file.clear();
  }
  return settings;
}

}  // namespace treadle::hub
