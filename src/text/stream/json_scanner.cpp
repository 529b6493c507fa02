#include "text/stream/json_scanner.h"

#include "text/stream/markers.h"
#include "treadle/error.h"

namespace treadle::reply {
namespace {

/// White space, numbers, true, false and null.
constexpr std::string_view kBareBytes = " \t\r\n0123456789+-.Eaeflnrstu";

std::optional<JsonValue> try_parse(std::string_view text) {
  try {
    return JsonValue::parse(text, "a call");
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

JsonScanner::Status JsonScanner::scan(std::string_view& text) {
  Status status = Status::open;
  while (status == Status::open && !text.empty()) {
    status = advance(text.front());
    if (status != Status::broken) text_ += take_first(text, 1);
  }
  return status;
}

JsonScanner::Status JsonScanner::advance(char byte) {
  if (in_string_) {
    in_string_ = escaped_ || byte != '"';
    escaped_ = !escaped_ && byte == '\\';
    return static_cast<unsigned char>(byte) < ' ' ? Status::broken : Status::open;
  }
  const bool opens = byte == '{' || byte == '[';
  const bool closes = byte == '}' || byte == ']';
  if (!opens && !closes && byte != ':' && byte != ',') {
    in_string_ = byte == '"';
    return in_string_ || kBareBytes.find(byte) != std::string_view::npos ? Status::open : Status::broken;
  }
  if (opens && ++depth_ > kMaxJsonDepth) return Status::broken;
  if (depth_ == 1) separators_.push_back(text_.size());
  return closes && --depth_ == 0 ? Status::closed : Status::open;
}

std::optional<JsonValue> JsonScanner::parse() const { return try_parse(text_); }

std::vector<std::string_view> JsonScanner::parts() const {
  std::vector<std::string_view> parts;
  for (std::size_t i = 1; i < separators_.size(); ++i) {
    const std::size_t begin = separators_[i - 1] + 1;
    parts.push_back(trim(std::string_view(text_).substr(begin, separators_[i] - begin)));
  }
  return parts;
}

std::optional<JsonValue> parse_standard_json(std::string_view text) {
  const std::string wrapped = std::string("[").append(text).append("]");
  std::string_view rest = wrapped;
  if (JsonScanner().scan(rest) != JsonScanner::Status::closed || !rest.empty()) return std::nullopt;
  return try_parse(text);
}

}  // namespace treadle::reply
