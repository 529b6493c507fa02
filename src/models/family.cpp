#include "models/family.h"

#include <string>

#include "base/fail.h"

namespace treadle {

std::span<const Family> all_families() {
  static const std::vector<Family> families{gpt2_family(), llama_family(), qwen3_family()};
  return families;
}

const Family& find_family(std::string_view name, std::string_view source) {
  std::string known;
  for (const Family& family : all_families()) {
    if (family.name == name) return family;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", family.name);
  }
  fail<UnsupportedError>("{} has the architecture \"{:.80}\", which treadle does not know. It knows {}", source, name,
                         known);
}

}  // namespace treadle
