// For the live tests: `tokenize_texts MODEL` encodes each string of a JSON array on standard input, with special tokens
// parsed but not added. It prints the ids, the bytes that they decode to, and how long loading and encoding took.

#include <fmt/format.h>

#include <chrono>
#include <cstdio>

#include "io/gguf.h"
#include "io/json.h"
#include "text/tokenizer/load.h"

int main(int argc, char** argv) {
  using namespace treadle;
  using Clock = std::chrono::steady_clock;
  if (argc != 2) return 2;
  try {
    const auto texts = JsonValue::read("-").as<std::vector<std::string>>();
    const std::filesystem::path model = argv[1];
    const auto start = Clock::now();
    const Tokenizer tokenizer =
        (is_directory(model) ? load_tokenizer(model) : load_tokenizer(open_gguf(model))).value();
    const auto loaded = Clock::now();
    std::vector<std::vector<TokenId>> encoded;
    encoded.reserve(texts.size());
    for (const std::string& text : texts) encoded.push_back(tokenizer.encode(text, {.add_special = false}));
    const std::chrono::duration<double> encoding = Clock::now() - loaded;
    const std::chrono::duration<double> loading = loaded - start;

    fmt::print("{{\"load_seconds\": {}, \"encode_seconds\": {}}}\n", loading.count(), encoding.count());
    for (const std::vector<TokenId>& ids : encoded) {
      const std::string decoded = tokenizer.decode(ids);
      const std::vector<unsigned char> bytes(decoded.begin(), decoded.end());
      fmt::print("{{\"ids\": [{}], \"hex\": \"{:02x}\"}}\n", fmt::join(ids, ","), fmt::join(bytes, ""));
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
