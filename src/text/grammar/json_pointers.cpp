#include "text/grammar/json_pointers.h"

#include <nlohmann/json.hpp>

#include <charconv>
#include <cstdint>

#include "base/fail.h"
#include "base/files.h"

namespace treadle::grammar {
namespace {

/// Undoes the escapes of an address (%20), and then those of RFC 6901 (~0 and ~1).
std::string unescape(std::string_view step) {
  std::string key;
  for (bool after_tilde = false; !step.empty(); step.remove_prefix(1)) {
    std::uint8_t byte = step[0];
    if (std::uint8_t code = 0; byte == '%' && step.size() >= 3 &&
                               std::from_chars(step.data() + 1, step.data() + 3, code, 16).ptr == step.data() + 3) {
      byte = code;
      step.remove_prefix(2);
    }
    if (after_tilde && (byte == '0' || byte == '1')) {
      key.back() = byte == '0' ? '~' : '/';
    } else {
      key += static_cast<char>(byte);
    }
    after_tilde = byte == '~';
  }
  return key;
}

}  // namespace

JsonPointers::Target JsonPointers::find(std::string_view reference, const std::function<std::string()>& where) {
  if (reference != "#" && !reference.starts_with("#/")) {
    fail<UnsupportedError>(R"({} is "{}", but only a pointer into this schema, such as "#/$defs/Name", is followed)",
                           where(), printable(reference));
  }
  Target target{&root_, {}};
  for (std::size_t slash = 1; slash < reference.size();) {
    const std::size_t end = std::min(reference.find('/', slash + 1), reference.size());
    const std::string key = unescape(reference.substr(slash + 1, end - slash - 1));
    target.value = child(*target.value, key);
    if (target.value == nullptr)
      fail<FormatError>(R"({} is "{}", where there is nothing)", where(), printable(reference));
    target.path += (slash == 1 ? "" : ".") + key;
    slash = end;
  }
  return target;
}

const Json* JsonPointers::child(const Json& parent, const std::string& key) {
  if (!parent.is_structured()) return nullptr;
  auto& children = children_[&parent];
  if (children.empty()) {
    for (const auto& member : parent.items()) children.emplace(member.key(), &member.value());
  }
  const auto found = children.find(key);
  return found == children.end() ? nullptr : found->second;
}

}  // namespace treadle::grammar
