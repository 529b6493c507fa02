#pragma once

// The tools with which settings are read from both kinds of file and written to GGUF, by the shared code and by a
// family's own hooks.

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "io/gguf.h"
#include "io/json.h"
#include "models/family.h"

namespace treadle {

// Far above any published model, and low enough that no product of sizes overflows.
inline constexpr std::int64_t kLargestSize = 1 << 24;
inline constexpr std::int64_t kLongestContext = 1 << 30;

/// `value` if it is from 1 to `limit`. Otherwise, or if there is none, throws a FormatError that names the key.
std::int64_t checked_size(std::optional<std::int64_t> value, std::string_view source, std::string_view key,
                          std::int64_t limit = kLargestSize);

// ---- config.json ----

/// As checked_size(), with `fallback` for a key that is absent or null.
std::int64_t read_size(const JsonValue& json, std::string_view key, std::optional<std::int64_t> fallback = {},
                       std::int64_t limit = kLargestSize);

/// Whether the key is there and null, which turns off a feature that its absence leaves on.
bool is_turned_off(const JsonValue& json, std::string_view key);

/// From a name such as "gelu_new".
Activation read_activation(const JsonValue& setting);

/// Throws an UnsupportedError that names the setting, its value and what is `implemented`.
[[noreturn]] void refuse(const JsonValue& setting, std::string_view implemented);

// ---- GGUF ----
// Keys are given without the architecture's name and its dot.

/// Each of an architecture's keys is a setting, so one that nobody has read must be refused.
class GgufKeyReader {
 public:
  GgufKeyReader(const GgufFile& file, std::string_view architecture);

  const GgufFile& file() const { return file_; }

  /// Whether the key is there, and holds a list.
  bool is_list(std::string_view key) const;

  template <class T>
  std::optional<T> find(std::string_view key) {
    ignore(key);
    return file_.metadata().find<T>(full(key));
  }

  template <class T>
  T get_or(std::string_view key, T fallback) {
    return find<T>(key).value_or(std::move(fallback));
  }

  /// As checked_size(), with `fallback` for a key that is absent.
  std::int64_t size(std::string_view key, std::optional<std::int64_t> fallback = {}, std::int64_t limit = kLargestSize);

  /// For a key that leaves the result as it is, whatever it says.
  void ignore(std::string_view key) { read_.emplace(key); }

  /// Refuses any other value, unless the key has been read already.
  template <class T>
  void allow_only(std::string_view key, const T& implemented) {
    if (!read_.contains(key) && get_or(key, implemented) != implemented) refuse(key);
  }

  void refuse_unread() const;
  [[noreturn]] void refuse(std::string_view key) const;

 private:
  std::string full(std::string_view key) const { return prefix_ + std::string(key); }

  const GgufFile& file_;
  std::string prefix_;
  std::set<std::string, std::less<>> read_;
};

class GgufKeyWriter {
 public:
  GgufKeyWriter(GgufMetadata& metadata, std::string_view architecture)
      : metadata_(metadata), prefix_(std::string(architecture) + ".") {}

  GgufMetadata& metadata() { return metadata_; }

  /// `T` gives the stored type, as in GgufMetadata::set().
  template <class T>
  void set(std::string_view key, const T& value) {
    metadata_.set(prefix_ + std::string(key), value);
  }

  void set_size(std::string_view key, std::int64_t size) { set(key, static_cast<std::uint32_t>(size)); }
  void set_float(std::string_view key, double value) { set(key, static_cast<float>(value)); }

  /// For a setting that llama.cpp does not follow in this architecture. The user is warned of that.
  template <class T>
  void set_ours(std::string_view key, const T& value) {
    set(key, value);
    warn_of(key);
  }

 private:
  void warn_of(std::string_view key) const;

  GgufMetadata& metadata_;
  std::string prefix_;
};

// ---- For the two readers of a configuration ----

/// Sets the family's sizes from `find`, which gives the value of a key if the file has it, and from them the layers'
/// states. `spelling` chooses the keys.
void read_sizes(ModelConfig& config, std::string_view source, std::string_view SizeKey::* spelling,
                const std::function<std::optional<std::int64_t>(std::string_view)>& find);

/// Throws FormatError unless the values fit together.
void check_config(const ModelConfig& config, std::string_view source);

}  // namespace treadle
