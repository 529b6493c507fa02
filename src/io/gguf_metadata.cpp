#include "io/gguf_metadata.h"

#include <cmath>
#include <limits>
#include <type_traits>
#include <variant>

#include "base/fail.h"
#include "base/files.h"
#include "io/gguf_format.h"

namespace treadle {
namespace {

using gguf::take;

template <class T>
constexpr bool kIsVector = false;
template <class T>
constexpr bool kIsVector<std::vector<T>> = true;

template <class T>
constexpr bool kIsText = std::is_convertible_v<T, std::string_view>;

/// One element, widened. A nested array, which no model uses, is none of these.
using Element = std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::string_view>;

Element take_element(GgufType type, std::span<const std::byte>& bytes) {
  switch (type) {
    case GgufType::u8:
      return std::uint64_t{take<std::uint8_t>(bytes)};
    case GgufType::u16:
      return std::uint64_t{take<std::uint16_t>(bytes)};
    case GgufType::u32:
      return std::uint64_t{take<std::uint32_t>(bytes)};
    case GgufType::u64:
      return take<std::uint64_t>(bytes);
    case GgufType::i8:
      return std::int64_t{take<std::int8_t>(bytes)};
    case GgufType::i16:
      return std::int64_t{take<std::int16_t>(bytes)};
    case GgufType::i32:
      return std::int64_t{take<std::int32_t>(bytes)};
    case GgufType::i64:
      return take<std::int64_t>(bytes);
    case GgufType::f32:
      return double{take<float>(bytes)};
    case GgufType::f64:
      return take<double>(bytes);
    case GgufType::boolean:
      return take<std::uint8_t>(bytes) != 0;
    case GgufType::string: {
      const auto length = take<std::uint64_t>(bytes);
      const std::string_view text = gguf::as_text(bytes).substr(0, length);
      bytes = bytes.subspan(text.size());
      return text;
    }
    case GgufType::array:
      break;
  }
  return {};
}

/// Nothing if `T` cannot hold the element.
template <class T>
std::optional<T> narrow(const Element& element) {
  if constexpr (kIsText<T>) {
    if (const auto* text = std::get_if<std::string_view>(&element)) return T(*text);
  } else if constexpr (std::is_same_v<T, bool>) {
    if (const auto* flag = std::get_if<bool>(&element)) return *flag;
  } else if constexpr (std::is_integral_v<T>) {
    if (const auto* n = std::get_if<std::int64_t>(&element); n && std::in_range<T>(*n)) return static_cast<T>(*n);
    if (const auto* n = std::get_if<std::uint64_t>(&element); n && std::in_range<T>(*n)) return static_cast<T>(*n);
  } else {
    if (const auto integer = narrow<std::int64_t>(element)) return static_cast<T>(*integer);
    const auto* n = std::get_if<double>(&element);
    if (n && (!std::isfinite(*n) || std::abs(*n) <= std::numeric_limits<T>::max())) return static_cast<T>(*n);
  }
  return std::nullopt;
}

template <class T>
constexpr std::string_view expectation() {
  if (kIsText<T>) return "a string";
  if (std::is_same_v<T, bool>) return "true or false";
  if (std::is_same_v<T, int>) return "an integer that fits 32 bits";
  return std::is_integral_v<T> ? "an integer" : "a number";
}

template <class T>
constexpr GgufType stored_type() {
  if (kIsText<T>) return GgufType::string;
  if (std::is_same_v<T, bool>) return GgufType::boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? GgufType::f32 : GgufType::f64;
  if (std::is_signed_v<T>) return sizeof(T) == 4 ? GgufType::i32 : GgufType::i64;
  if (sizeof(T) == 2) return GgufType::u16;
  return sizeof(T) == 4 ? GgufType::u32 : GgufType::u64;
}

template <class T>
void put_element(std::string& bytes, const T& element) {
  if constexpr (kIsText<T>) {
    gguf::put_string(bytes, element);
  } else {
    gguf::put(bytes, element);
  }
}

std::string describe(const Element& element, GgufType type) {
  if (const auto* text = std::get_if<std::string_view>(&element)) return fmt::format("\"{}\"", printable(*text, 60));
  if (const auto* flag = std::get_if<bool>(&element)) return *flag ? "true" : "false";
  if (const auto* number = std::get_if<std::int64_t>(&element)) return std::to_string(*number);
  if (const auto* number = std::get_if<std::uint64_t>(&element)) return std::to_string(*number);
  if (const auto* number = std::get_if<double>(&element)) {
    return type == GgufType::f32 ? fmt::format("{}", static_cast<float>(*number)) : fmt::format("{}", *number);
  }
  return "an array";
}

}  // namespace

std::string to_string(const GgufValue& value) {
  if (value.is_array) return fmt::format("[{} x {}]", value.count, gguf::type_name(value.type));
  std::span<const std::byte> bytes = value.encoded;
  return describe(take_element(value.type, bytes), value.type);
}

std::vector<std::string> GgufMetadata::keys() const {
  std::map<std::int64_t, const std::string*> by_position;
  for (const auto& [key, entry] : entries_) by_position[entry.position] = &key;
  std::vector<std::string> result;
  result.reserve(entries_.size());
  for (const auto& [position, key] : by_position) result.push_back(*key);
  return result;
}

const GgufValue& GgufMetadata::value(std::string_view key) const {
  const auto found = entries_.find(key);
  if (found == entries_.end()) fail<FormatError>("{}: {} is missing", source_, printable(key));
  return found->second.value;
}

void GgufMetadata::fail_expecting(std::string_view key, std::string_view expected) const {
  fail<FormatError>("{}: {} must be {}, not {}", source_, printable(key), expected, to_string(value(key)));
}

template <class T>
T GgufMetadata::get(std::string_view key) const {
  const GgufValue& stored = value(key);
  std::span<const std::byte> bytes = stored.encoded;
  if constexpr (kIsVector<T>) {
    using Item = typename T::value_type;
    if (!stored.is_array) fail_expecting(key, "an array");
    T result;
    for (std::int64_t i = 0; i < stored.count; ++i) {
      std::optional<Item> item = narrow<Item>(take_element(stored.type, bytes));
      if (!item) fail_expecting(key, fmt::format("an array in which element {} is {}", i, expectation<Item>()));
      if (i == 0) result.reserve(static_cast<std::size_t>(stored.count));
      result.push_back(*std::move(item));
    }
    return result;
  } else {
    std::optional<T> item = stored.is_array ? std::nullopt : narrow<T>(take_element(stored.type, bytes));
    if (!item) fail_expecting(key, expectation<T>());
    return *std::move(item);
  }
}

template <class T>
void GgufMetadata::set(std::string_view key, const T& content) {
  const auto bytes = std::make_shared<std::string>();
  GgufValue stored{.owner = bytes};
  if constexpr (kIsVector<T>) {
    using Item = typename T::value_type;
    for (const Item& item : content) put_element(*bytes, item);
    stored.type = stored_type<Item>();
    stored.is_array = true;
    stored.count = std::ssize(content);
  } else {
    put_element(*bytes, content);
    stored.type = stored_type<T>();
  }
  stored.encoded = std::as_bytes(std::span(*bytes));
  set(key, stored);
}

void GgufMetadata::set(std::string_view key, const GgufValue& content) {
  entries_.try_emplace(std::string(key), Entry{.position = next_position_++}).first->second.value = content;
}

void GgufMetadata::erase(std::string_view key) { entries_.erase(std::string(key)); }

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define TREADLE_READABLE(T)                                \
  template T GgufMetadata::get<T>(std::string_view) const; \
  template std::vector<T> GgufMetadata::get<std::vector<T>>(std::string_view) const;
#define TREADLE_WRITABLE(T)                                       \
  template void GgufMetadata::set<T>(std::string_view, const T&); \
  template void GgufMetadata::set<std::vector<T>>(std::string_view, const std::vector<T>&);
// NOLINTEND(bugprone-macro-parentheses)

TREADLE_READABLE(bool)
TREADLE_READABLE(int)
TREADLE_READABLE(std::int64_t)
TREADLE_READABLE(float)
TREADLE_READABLE(double)
TREADLE_READABLE(std::string)
TREADLE_READABLE(std::string_view)

TREADLE_WRITABLE(bool)
TREADLE_WRITABLE(std::uint16_t)
TREADLE_WRITABLE(std::uint32_t)
TREADLE_WRITABLE(std::int32_t)
TREADLE_WRITABLE(std::uint64_t)
TREADLE_WRITABLE(std::int64_t)
TREADLE_WRITABLE(float)
TREADLE_WRITABLE(double)
TREADLE_WRITABLE(std::string)
TREADLE_WRITABLE(std::string_view)

}  // namespace treadle
