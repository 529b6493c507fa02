// For the live tests and bench/tokenizers: `tokenize_texts MODEL [FILE]` encodes each string of a JSON array, read from
// standard input by default, with special tokens parsed but not added. It prints the CPU time that loading and encoding
// took, then the ids of each string, the bytes that they decode to, and their offsets.

#include <fmt/format.h>

#include <cstdio>
#include <ctime>

#include "io/gguf.h"
#include "io/json.h"
#include "text/tokenizer/load.h"

int main(int argc, char** argv) {
  using namespace treadle;
  const auto seconds = [] { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; };
  if (argc != 2 && argc != 3) return 2;
  try {
    const auto texts = JsonValue::read(argc == 3 ? argv[2] : "-").as<std::vector<std::string>>();
    const std::filesystem::path model = argv[1];
    const double start = seconds();
    const Tokenizer tokenizer =
        (is_directory(model) ? load_tokenizer(model) : load_tokenizer(open_gguf(model))).value();
    const double loaded = seconds();
    std::vector<std::vector<TokenId>> encoded;
    encoded.reserve(texts.size());
    for (const std::string& text : texts) encoded.push_back(tokenizer.encode(text, {.add_special = false}));

    fmt::print("{{\"load_seconds\": {}, \"encode_seconds\": {}}}\n", loaded - start, seconds() - loaded);
    for (std::size_t at = 0; at < texts.size(); ++at) {
      const std::vector<TokenId>& ids = encoded[at];
      std::vector<std::size_t> offsets;
      for (const auto& [begin, end] : tokenizer.encode_with_offsets(texts[at], {.add_special = false}).offsets) {
        offsets.insert(offsets.end(), {begin, end});
      }
      const std::string decoded = tokenizer.decode(ids);
      const std::vector<unsigned char> bytes(decoded.begin(), decoded.end());
      fmt::print("{{\"ids\": [{}], \"hex\": \"{:02x}\", \"offsets\": [{}]}}\n", fmt::join(ids, ","),
                 fmt::join(bytes, ""), fmt::join(offsets, ","));
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
