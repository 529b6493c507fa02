#pragma once

// The one place where JSON text is parsed. Do not call Json::parse(): it has no limits, and takes quadratic time over a
// large object.

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "treadle/error.h"

namespace treadle {

/// The project's JSON type. Objects keep the order of their keys, as Python's do. The price is that finding or adding a
/// key takes linear time, so iterate over a large object such as a vocabulary, and never look keys up in it.
using Json = nlohmann::ordered_json;

inline constexpr int kMaxJsonDepth = 128;
inline constexpr std::int64_t kMaxJsonBytes = std::int64_t{256} << 20;

/// Parses in linear time. As in Python, NaN, Infinity and -Infinity are numbers, and a repeated key keeps its first
/// place and its last value. Throws a FormatError or LimitError that names `source` and the line.
Json parse_json(std::string_view text, std::string_view source);

/// The same for a file in any encoding that read_text_file() takes. "-" is standard input.
Json read_json(const std::filesystem::path& path);

/// `text` as a JSON string, with its quotes. Nothing if it is not UTF-8.
std::optional<std::string> json_string(std::string_view text);

/// A member that is missing, or is not what it must be.
class JsonMemberError : public FormatError {
 public:
  JsonMemberError(const std::string& message, std::string path) : FormatError(message), path_(std::move(path)) {}

  /// Such as "messages[0].role".
  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// A value in a JSON document that knows where it is, so that each error names the file and the key. It keeps the
/// document alive, is cheap to copy, and spares its users the full JSON header.
///
/// `T` is bool, int, std::int64_t, float, double, std::string, or a std::vector of one of the last five. A number with
/// no fraction is an integer however it is spelled. A value of another kind, or out of range, is a FormatError.
class JsonValue {
 public:
  JsonValue(Json document, std::string source);
  static JsonValue parse(std::string_view text, std::string source);
  static JsonValue read(const std::filesystem::path& path);

  const Json& json() const { return *value_; }

  bool is_null() const;
  bool is_bool() const;
  bool is_number() const;
  bool is_string() const;
  bool is_array() const;
  bool is_object() const;

  template <class T>
  T as() const;

  /// A member of an object, or nothing if it is absent or null.
  std::optional<JsonValue> child(std::string_view key) const;
  /// A member that must be there.
  JsonValue at(std::string_view key) const;
  bool contains(std::string_view key) const { return child(key).has_value(); }

  template <class T>
  T get(std::string_view key) const {
    return at(key).as<T>();
  }

  template <class T>
  std::optional<T> find(std::string_view key) const {
    const std::optional<JsonValue> member = child(key);
    return member ? std::optional(member->as<T>()) : std::nullopt;
  }

  template <class T>
  T get_or(std::string_view key, T fallback) const {
    return find<T>(key).value_or(std::move(fallback));
  }

  /// Of an array. For very many, iterate over json() instead.
  std::vector<JsonValue> elements() const;
  /// Of an object, in order, null ones too.
  std::vector<std::pair<std::string, JsonValue>> members() const;

  /// The name of the file.
  const std::string& source() const;
  /// Such as "config.json: rope_scaling.factor", to start a message with.
  std::string where() const;
  /// As compact JSON text.
  std::string dump() const;

  /// Throws a FormatError such as `config.json: hidden_size must be {expected}, not "wide"`.
  [[noreturn]] void fail_expecting(std::string_view expected) const;

 private:
  struct Document;

  std::string member_step(std::string_view key) const;
  JsonValue descend(const Json& value, std::string_view step) const;

  std::shared_ptr<const Document> document_;
  const Json* value_;
  std::string path_;
};

}  // namespace treadle
