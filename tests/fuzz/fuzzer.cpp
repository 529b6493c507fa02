// What libFuzzer calls. Changing bytes seldom leaves JSON whole, so an input that is JSON mostly has a value changed.

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <random>
#include <string>

#include "fuzz/targets.h"
#include "treadle/error.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace {

using treadle::Json;

class JsonMutator {
 public:
  explicit JsonMutator(unsigned seed) : random_(seed) {}

  bool one_in(unsigned count) { return random_() % count == 0; }

  void change(Json& document) {
    Json& value = pick(document);
    if (one_in(5) || value.is_null() || value.is_number_float()) {
      value = odd_value();
    } else if (one_in(6)) {
      value = Json(pick(one_in(2) ? document : earlier));
    } else if (value.is_string()) {
      value = changed(value.get<std::string>());
    } else if (value.is_number_integer()) {
      value = one_in(2) ? odd_value() : Json(static_cast<std::int64_t>(value.get<std::uint64_t>() + random_() % 7 - 3));
    } else if (value.is_boolean()) {
      value = !value.get<bool>();
    } else if (value.is_structured() && !value.empty() && one_in(3)) {
      value.erase(any_of(value));
    } else if (value.is_array()) {
      value.push_back(Json(value.empty() ? pick(document) : *any_of(value)));
    } else {
      add_member(value);
    }
    if (one_in(16)) earlier = document;
  }

 private:
  Json::iterator any_of(Json& parent) { return std::next(parent.begin(), random_() % parent.size()); }

  /// Goes down from the root, so that a large table draws no more changes than a small setting.
  Json& pick(Json& value) {
    return !value.is_structured() || value.empty() || one_in(6) ? value : pick(*any_of(value));
  }

  void add_member(Json& object) {
    Json& source = pick(earlier);
    if (!source.is_object() || source.empty()) {
      object[changed("")] = odd_value();
      return;
    }
    const auto member = any_of(source);
    object[one_in(4) ? changed(member.key()) : member.key()] = *member;
  }

  Json odd_value() {
    static Json values = Json::parse(R"([null, true, false, 0, 1, 2, 3, -1, -2, 31, 32, 255, 256, 65536, 2147483647,
        2147483648, -2147483648, 4294967296, 1099511627776, 9223372036854775807, -9223372036854775808,
        18446744073709551615, 0.5, -0.5, 1e-30, 1e-300, 1e30, 1e300, "", " ", "\u0000", "é😀", "#", [], {}, [[]], [0], [""]])");
    return *any_of(values);
  }

  static std::string changed(std::string text) {
    const std::size_t size = text.size();
    text.resize(size + 32);
    text.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(text.data()), size, text.size()));
    return text;
  }

  /// Another input, to take parts from.
  static inline Json earlier;
  std::minstd_rand random_;
};

}  // namespace

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most, unsigned seed) {
  JsonMutator mutator(seed);
  if (size == 0 || data[0] != '{' || mutator.one_in(8)) return LLVMFuzzerMutate(data, size, most);
  try {
    Json document = treadle::parse_json({reinterpret_cast<const char*>(data), size}, "the input");
    mutator.change(document);
    const std::string text = document.dump(-1, ' ', false, Json::error_handler_t::ignore);
    if (text.size() > most) return size;
    std::ranges::copy(text, data);
    return text.size();
  } catch (const treadle::Error&) {
    return LLVMFuzzerMutate(data, size, most);
  }
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  treadle::fuzz::run_target({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
