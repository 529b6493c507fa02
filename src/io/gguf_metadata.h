#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace treadle {

/// The types of metadata, with the numbers that GGUF gives them.
enum class GgufType : std::uint8_t { u8, i8, u16, i16, u32, i32, f32, boolean, string, array, u64, i64, f64 };

/// One value, kept as the file encodes it until somebody asks for it.
struct GgufValue {
  /// Of the elements, if `is_array`.
  GgufType type = GgufType::u8;
  bool is_array = false;
  std::int64_t count = 1;
  /// The elements, already checked to be whole.
  std::span<const std::byte> encoded;
  std::shared_ptr<const void> owner;
};

/// Such as `4096`, `"llama"` or `[128256 x string]`, on one short line.
std::string to_string(const GgufValue& value);

/// The keys and values of a GGUF file. A copy shares the values, and keeps the mapped file open.
///
/// `T` is bool, int, std::int64_t, float, double, std::string or std::string_view, or a std::vector of one of these. An
/// integer of any width reads as any `T` that holds its value. Other mismatches are FormatErrors that name file and
/// key. A std::string_view costs no copy, and is valid until its key is changed or the last copy of the metadata has
/// gone.
class GgufMetadata {
 public:
  /// `source` names the file in messages.
  explicit GgufMetadata(std::string source = "GGUF metadata") : source_(std::move(source)) {}

  const std::string& source() const { return source_; }

  /// In the order in which they were read or first set.
  std::vector<std::string> keys() const;

  bool contains(std::string_view key) const { return entries_.contains(key); }

  /// Throws FormatError if the key is absent, as get() does.
  const GgufValue& value(std::string_view key) const;

  template <class T>
  T get(std::string_view key) const;

  template <class T>
  std::optional<T> find(std::string_view key) const {
    return contains(key) ? std::optional(get<T>(key)) : std::nullopt;
  }

  template <class T>
  T get_or(std::string_view key, T fallback) const {
    return contains(key) ? get<T>(key) : std::move(fallback);
  }

  /// Adds or replaces a key. `T` gives the stored type, which llama.cpp is strict about: bool, std::uint16_t,
  /// std::uint32_t, std::int32_t, std::uint64_t, std::int64_t, float, double, std::string or std::string_view, or a
  /// std::vector of one of these.
  template <class T>
  void set(std::string_view key, const T& content);
  void set(std::string_view key, const char* text) { set(key, std::string_view(text)); }
  void set(std::string_view key, const GgufValue& content);

  void erase(std::string_view key);

  /// Throws a FormatError such as `model.gguf: llama.block_count must be {expected}, not "many"`.
  [[noreturn]] void fail_expecting(std::string_view key, std::string_view expected) const;

 private:
  struct Entry {
    GgufValue value;
    std::int64_t position = 0;
  };

  std::string source_;
  std::map<std::string, Entry, std::less<>> entries_;
  std::int64_t next_position_ = 0;
};

}  // namespace treadle
