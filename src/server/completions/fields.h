#pragma once

// Reading a request's fields, so that each refusal names its field.

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/json.h"
#include "text/api_messages.h"

namespace treadle::server {

/// The three kinds of request for a completion.
enum class Dialect : std::uint8_t {
  chat,   ///< /v1/chat/completions
  text,   ///< /v1/completions
  llama,  ///< llama-server's /completion
};

/// Throws a 400 whose message is the field's place and then `reason`. `code` is as in ApiError.
[[noreturn]] void refuse(const JsonValue& field, std::string_view reason, std::string code = {});

/// Refuses each field that would change the result and that the dialect does not honour, unless it has the value that
/// turns it off. A field that nobody is known to define is logged, once.
void refuse_unsupported_fields(const JsonValue& body, Dialect dialect);

/// A field that has several names. It is refused if two of them disagree.
std::optional<JsonValue> find_any(const JsonValue& body, std::initializer_list<std::string_view> names);

/// For `float` and `std::int64_t`.
template <class T>
T number_within(const JsonValue& field, T least, T most);

}  // namespace treadle::server
