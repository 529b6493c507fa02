#include "server/errors.h"

#include <new>
#include <string_view>

#include "base/fail.h"
#include "base/files.h"
#include "text/api_messages.h"

namespace treadle::server {
namespace {

constexpr std::size_t kMaxMessageBytes = 2000;

template <class... Kinds>
bool is_any_of(const std::exception& error) {
  return (... || (dynamic_cast<const Kinds*>(&error) != nullptr));
}

std::string_view type_of(int status) {
  if (status == 401) return "authentication_error";
  if (status == 403) return "permission_error";
  if (status == 429) return "rate_limit_error";
  return status < 500 ? "invalid_request_error" : "server_error";
}

std::string string_or_null(std::string_view text) {
  return text.empty() ? "null" : *json_string(printable(text, kMaxMessageBytes));
}

std::string param_of(const std::exception& error) {
  if (const auto* own = dynamic_cast<const ApiError*>(&error)) return own->param();
  if (const auto* member = dynamic_cast<const JsonMemberError*>(&error)) return member->path();
  const auto* field = dynamic_cast<const FieldError*>(&error);
  return field != nullptr ? field->path() : "";
}

/// Runs before the parser, which has a wider limit, and takes NaN and Infinity as Python does.
void refuse_depth_and_python_numbers(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char character = text[at];
    if (character == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (character == '\\') ++at;
    } else if (character == '[' || character == '{') {
      if (++depth > kMaxBodyDepth) {
        fail<LimitError>("request nests arrays and objects deeper than the limit of {}", kMaxBodyDepth);
      }
    } else if (character == ']' || character == '}') {
      --depth;
    } else if ((character == 'N' && text.substr(at, 3) == "NaN") ||
               (character == 'I' && text.substr(at, 8) == "Infinity")) {
      fail<FormatError>("request is not valid JSON: NaN and Infinity are not JSON numbers");
    }
  }
}

}  // namespace

int status_of(const std::exception& error) {
  if (const auto* own = dynamic_cast<const ApiError*>(&error)) return own->status();
  if (is_any_of<ValueError, FormatError, LimitError, UnsupportedError, IndexError>(error)) return 400;
  return is_any_of<MemoryError, std::bad_alloc>(error) ? 503 : 500;
}

Response error_response(const std::exception& error) {
  const auto* own = dynamic_cast<const ApiError*>(&error);
  Response response{.status = status_of(error)};
  response.body = fmt::format(R"({{"error":{{"message":{},"type":"{}","param":{},"code":{}}}}})",
                              *json_string(printable(error.what(), kMaxMessageBytes)), type_of(response.status),
                              string_or_null(param_of(error)), string_or_null(own ? own->code() : ""));
  if (response.status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (response.status == 429 || response.status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

JsonValue parse_body(const Request& request) {
  if (request.body.empty()) fail<FormatError>("request has no body: send a JSON object");
  refuse_depth_and_python_numbers(request.body);
  JsonValue body = JsonValue::parse(request.body, "request");
  if (!body.is_object()) body.fail_expecting("a JSON object");
  return body;
}

}  // namespace treadle::server
