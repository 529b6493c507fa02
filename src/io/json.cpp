#include "io/json.h"

// The library asserts that strtod() has read all of a number, which need not hold: see read_float().
#define JSON_ASSERT(condition) static_cast<void>(0)
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <span>
#include <tuple>
#include <utility>

#include "base/fail.h"
#include "base/files.h"
#include "base/sizes.h"
#include "io/file_kind.h"

namespace treadle {
namespace {

/// JSON text in which Python's NaN and infinities have become `null`, and what each `null` stands for, in order.
struct StandardText {
  std::string text;
  std::vector<std::optional<double>> nulls;
};

StandardText replace_python_numbers(std::string_view text) {
  using Limits = std::numeric_limits<double>;
  static constexpr std::array<std::pair<std::string_view, std::optional<double>>, 4> kWords{
      {{"null", std::nullopt},
       {"NaN", Limits::quiet_NaN()},
       {"Infinity", Limits::infinity()},
       {"-Infinity", -Limits::infinity()}}};
  StandardText result;
  bool in_string = false;
  while (!text.empty()) {
    const auto* word =
        std::ranges::find_if(kWords, [&](const auto& w) { return !in_string && text.starts_with(w.first); });
    if (word != kWords.end()) {
      result.text += "null";
      result.nulls.push_back(word->second);
      text.remove_prefix(word->first.size());
      continue;
    }
    if (text[0] == '"') in_string = !in_string;
    const std::string_view piece = text.substr(0, in_string && text[0] == '\\' ? 2 : 1);
    result.text += piece;
    text.remove_prefix(piece.size());
  }
  return result;
}

/// The library puts the first byte of the locale's decimal point into a number's text, and reads that with strtod(),
/// which goes wrong where the point has several bytes. Nothing if the number is out of range.
std::optional<double> read_float(std::string text) {
  if (const std::size_t point = text.find_first_not_of("0123456789+-eE"); point != std::string::npos) text[point] = '.';
  double value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) return std::nullopt;
  return value;
}

/// Builds a document from the parser's events. The library's own builder searches an object for each key that it adds,
/// and copies all members whenever the object grows.
class Builder final : public nlohmann::json_sax<Json> {
 public:
  Builder(std::string_view source, std::vector<std::optional<double>> nulls)
      : source_(source), nulls_(std::move(nulls)) {}

  Json take_document() { return std::move(values_.front()); }
  std::size_t error_position() const { return error_position_; }
  const std::string& error() const { return error_; }

  bool null() override {
    const std::optional<double> number = next_null_ < nulls_.size() ? nulls_[next_null_++] : std::nullopt;
    return add(number ? Json(*number) : Json());
  }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(value); }
  bool number_unsigned(std::uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& text) override { return add(read_float(text).value_or(value)); }
  bool string(std::string& value) override { return add(value); }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool start_array(std::size_t /*count*/) override { return open(); }
  bool start_object(std::size_t /*count*/) override { return open(); }

  bool key(std::string& name) override {
    keys_.push_back(name);
    return true;
  }

  bool end_array() override {
    const auto first = values_.begin() + static_cast<std::ptrdiff_t>(starts_.back());
    return close(Json::array_t(std::make_move_iterator(first), std::make_move_iterator(values_.end())));
  }

  bool end_object() override {
    const std::span values = std::span(values_).subspan(starts_.back());
    const std::span keys = std::span(keys_).last(values.size());
    merge_repeated_keys(keys, values);
    Json::object_t object;
    object.reserve(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (!values[i].is_discarded()) object.emplace_back(std::move(keys[i]), std::move(values[i]));
    }
    keys_.resize(keys_.size() - keys.size());
    return close(std::move(object));
  }

  bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& error) override {
    // The library's message starts with its own code and position, and may quote a token of any length.
    std::string_view reason = error.what();
    const std::size_t dash = reason.find(" - ");
    reason.remove_prefix(dash != std::string_view::npos ? dash + 3 : reason.find(' ') + 1);
    error_ = printable(reason.substr(0, reason.find("; last read")));
    error_position_ = position;
    return false;
  }

 private:
  /// Moves the last value of each key to the key's first place, and marks its other places as discarded.
  static void merge_repeated_keys(std::span<const std::string> keys, std::span<Json> values) {
    std::vector<std::pair<std::size_t, std::size_t>> hashes(keys.size());
    for (std::size_t i = 0; i < keys.size(); ++i) hashes[i] = {std::hash<std::string>()(keys[i]), i};
    std::ranges::sort(hashes, [&](const auto& a, const auto& b) {
      return std::tie(a.first, keys[a.second], a.second) < std::tie(b.first, keys[b.second], b.second);
    });
    for (std::size_t i = hashes.size(); i-- > 1;) {
      const auto [hash, place] = hashes[i];
      const auto [earlier_hash, earlier_place] = hashes[i - 1];
      if (hash == earlier_hash && keys[place] == keys[earlier_place]) {
        values[earlier_place] = std::exchange(values[place], Json(Json::value_t::discarded));
      }
    }
  }

  bool add(Json value) {
    values_.push_back(std::move(value));
    return true;
  }

  bool open() {
    if (starts_.size() == kMaxJsonDepth) {
      fail<LimitError>("{} nests arrays and objects deeper than the limit of {}", source_, kMaxJsonDepth);
    }
    starts_.push_back(values_.size());
    return true;
  }

  bool close(Json container) {
    values_.resize(starts_.back());
    starts_.pop_back();
    return add(std::move(container));
  }

  std::string_view source_;
  std::vector<std::optional<double>> nulls_;
  std::size_t next_null_ = 0;
  // The finished members of all open containers, and where each container's begin.
  std::vector<Json> values_;
  std::vector<std::string> keys_;
  std::vector<std::size_t> starts_;
  std::size_t error_position_ = 0;
  std::string error_;
};

/// The library takes a zero byte for the end of the text, and would ignore what follows.
void refuse_zero_bytes(std::string_view text, std::string_view source) {
  const std::size_t zero = text.find('\0');
  if (zero == std::string_view::npos) return;
  fail<FormatError>("{}: line {} is not valid JSON: it holds a zero byte", source,
                    std::ranges::count(text.substr(0, zero), '\n') + 1);
}

}  // namespace

Json parse_json(std::string_view text, std::string_view source) {
  if (std::ssize(text) > kMaxJsonBytes) {
    fail<LimitError>("{} is larger than the limit of {}", source, format_bytes(kMaxJsonBytes));
  }
  refuse_zero_bytes(text, source);
  if (Builder builder(source, {}); Json::sax_parse(text, &builder)) return builder.take_document();

  StandardText standard = replace_python_numbers(text);
  text = standard.text;
  Builder builder(source, std::move(standard.nulls));
  if (Json::sax_parse(text, &builder)) return builder.take_document();
  const std::string_view before = text.substr(0, std::max<std::size_t>(builder.error_position(), 1) - 1);
  fail<FormatError>("{}: line {} is not valid JSON: {}", source, std::ranges::count(before, '\n') + 1, builder.error());
}

std::optional<std::string> json_string(std::string_view text) {
  try {
    return Json(text).dump();
  } catch (const Json::type_error&) {
    return std::nullopt;
  }
}

Json read_json(const std::filesystem::path& path) {
  const std::string source = display_name(path);
  std::string bytes = read_file(path, kMaxJsonBytes);
  refuse_other_kind(FileKind::json, std::as_bytes(std::span(bytes)), source);
  return parse_json(decode_text(std::move(bytes), source, LineEnds::keep), source);
}

}  // namespace treadle
