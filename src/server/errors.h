#pragma once

// Errors in OpenAI's shape: {"error": {"message", "type", "param", "code"}}.

#include <exception>
#include <string>
#include <utility>

#include "io/json.h"
#include "server/http/http.h"
#include "treadle/error.h"

namespace treadle::server {

/// An error that chooses its own status. `code` is a word for programs, such as "model_not_found", and `param` is the
/// request's field that is at fault. Either is null in the reply if it is empty.
class ApiError : public Error {
 public:
  ApiError(int status, const std::string& message, std::string code = {}, std::string param = {})
      : Error(message), status_(status), code_(std::move(code)), param_(std::move(param)) {}

  int status() const { return status_; }
  const std::string& code() const { return code_; }
  const std::string& param() const { return param_; }

 private:
  int status_;
  std::string code_;
  std::string param_;
};

/// An ApiError's own; 400 for a ValueError, FormatError, LimitError, UnsupportedError or IndexError; 503 for want of
/// memory; 500 for all else.
int status_of(const std::exception& error);

/// The body is valid JSON on one line, whatever bytes the message holds. A 429 or 503 has a Retry-After header.
Response error_response(const std::exception& error);

/// How deep a request's arrays and objects may nest.
inline constexpr int kMaxBodyDepth = 64;

/// The request's body, which must be a JSON object in UTF-8. Throws what comes to a 400. The messages about its members
/// start with "request: ".
JsonValue parse_body(const Request& request);

}  // namespace treadle::server
