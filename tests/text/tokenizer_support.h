#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/files.h"
#include "io/json.h"
#include "support/test_file.h"
#include "text/tokenizer/load.h"

namespace treadle::test {

using Ids = std::vector<TokenId>;

inline constexpr EncodeOptions kBare{.add_special = false};
inline constexpr EncodeOptions kPlain{.add_special = false, .parse_special = false};

/// One of those that tests/oracles/tokenizers_fixtures.py trains.
inline std::filesystem::path tokenizer_folder(const std::string& name) { return test_file("text/tokenizers") / name; }

inline Tokenizer small_tokenizer(const std::string& name) { return load_tokenizer(tokenizer_folder(name)).value(); }

inline std::vector<JsonValue> read_json_lines(const std::filesystem::path& path) {
  const std::string text = read_text_file(path, LineEnds::normalize);
  std::vector<JsonValue> lines;
  for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(text.find('\n', begin), text.size());
    lines.push_back(JsonValue::parse(text.substr(begin, end - begin), path.string()));
  }
  return lines;
}

}  // namespace treadle::test
