#include "server/http/message.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>

#include "base/ascii.h"
#include "base/c_locale.h"
#include "base/fail.h"
#include "base/text_encoding.h"
#include "server/errors.h"

namespace treadle::server {
namespace {

std::string percent_decoded(std::string_view text) {
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      result += text[at];
      continue;
    }
    const std::string_view digits = text.substr(at + 1, 2);
    unsigned char byte = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr - digits.data() != 2) {
      throw ApiError(400, "the request's target has a % without two hexadecimal digits");
    }
    result += static_cast<char>(byte);
    at += 2;
  }
  return result;
}

void check_headers(const Request& request, bool is_http_1_0) {
  const auto count = [&](std::string_view name) {
    return std::ranges::count(request.headers, name, &Headers::value_type::first);
  };
  const auto is_absent_or = [&](std::string_view name, std::string_view value) {
    return count(name) == 0 || (count(name) == 1 && lower_case(*request.header(name)) == value);
  };
  if (count("host") > 1 || (count("host") == 0 && !is_http_1_0)) {
    throw ApiError(400, "the request must have one Host header");
  }
  if (!is_absent_or("transfer-encoding", "chunked")) throw ApiError(400, "the only Transfer-Encoding is chunked");
  if (!is_absent_or("content-encoding", "identity")) throw ApiError(415, "send the body with no Content-Encoding");
  if (!is_absent_or("expect", "100-continue")) throw ApiError(417, "the only Expect is 100-continue");
}

std::string date_text() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  gmtime_r(&now, &parts);
  std::array<char, 64> text{};
  return {text.data(), strftime_l(text.data(), text.size(), "%a, %d %b %Y %H:%M:%S GMT", &parts, c_locale())};
}

}  // namespace

std::optional<std::string_view> Request::header(std::string_view name) const {
  const auto found = std::ranges::find(headers, name, &Headers::value_type::first);
  return found != headers.end() ? std::optional<std::string_view>(found->second) : std::nullopt;
}

std::optional<std::string> Request::parameter(std::string_view name) const {
  const std::string pairs = '&' + query + '&';
  const std::string key = '&' + std::string(name) + '=';
  const std::size_t found = pairs.find(key);
  if (found == std::string::npos) return std::nullopt;
  const std::size_t start = found + key.size();
  std::string value = pairs.substr(start, pairs.find('&', start) - start);
  std::ranges::replace(value, '+', ' ');
  return percent_decoded(value);
}

Request request_of(const RequestHead& head) {
  const std::string_view target = head.target;
  if (!target.starts_with('/')) throw ApiError(400, "the request's target must be a path. This server is no proxy.");
  const std::size_t mark = target.find('?');
  Request request{.method = head.method, .path = percent_decoded(target.substr(0, mark)), .headers = head.headers};
  if (mark != std::string_view::npos) request.query = target.substr(mark + 1);
  check_headers(request, head.is_http_1_0);
  return request;
}

std::string head_text(const Response& response, Framing framing, bool keep_alive) {
  std::string text = fmt::format("HTTP/1.1 {} {}\r\n", response.status, reason_phrase(response.status));
  const auto add = [&](std::string_view name, std::string_view value) {
    text += fmt::format("{}: {}\r\n", name, value);
  };
  add("Date", date_text());
  if (response.status != 204) {
    add("Content-Type", response.content_type);
    add("X-Content-Type-Options", "nosniff");
    if (framing == Framing::length) add("Content-Length", std::to_string(response.body.size()));
    if (framing == Framing::chunks) add("Transfer-Encoding", "chunked");
  }
  if (!keep_alive) add("Connection", "close");
  for (const auto& [name, value] : response.headers) add(name, value);
  return text + "\r\n";
}

std::string chunk_text(std::string_view bytes, bool last) {
  std::string text = bytes.empty() ? "" : fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes);
  if (last) text += "0\r\n\r\n";
  return text;
}

std::string event_text(std::string_view data) {
  std::string lines(data);
  normalize_line_ends(lines);
  std::string text = "data: ";
  for (const char character : lines) {
    text += character;
    if (character == '\n') text += "data: ";
  }
  return std::move(text) + "\n\n";
}

}  // namespace treadle::server
