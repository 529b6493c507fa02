// For the live tests: `walk_schemas MODEL` reads a JSON array of {"schema", "walks", "documents"} from standard input.
// For each it prints the schema's error, or else the bytes of those random replies that finish, whether each document
// gets through the masks, and the CPU time that the constraint took on the documents. A first line times the index.

#include <fmt/format.h>

#include <cstdio>
#include <ctime>
#include <optional>

#include "io/gguf.h"
#include "text/grammar_support.h"
#include "text/tokenizer/load.h"
#include "treadle/error.h"

namespace treadle {
namespace {

constexpr int kLongestWalk = 400;

template <class Action>
double cpu_seconds(const Action& action) {
  const std::clock_t start = std::clock();
  action();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

struct Walker {
  Tokenizer tokenizer;
  std::optional<TokenIndex> index;
  double index_seconds = cpu_seconds([&] { index.emplace(tokenizer); });
  TokenId end = tokenizer.end_tokens().at(0);
  test::RandomWriter writer{tokenizer};
  std::vector<float> logits;
  double seconds = 0;
  std::int64_t tokens = 0;

  std::optional<std::string> walk(Constraint constraint) {
    std::string text;
    for (int step = 0; step < kLongestWalk; ++step) {
      logits.assign(tokenizer.size(), 0);
      constraint.mask(logits);
      const TokenId token = writer.choose(test::unmasked(logits));
      constraint.accept(token);
      if (token == end) return text;
      text += tokenizer.bytes(token);
    }
    return std::nullopt;
  }

  bool accepts(Constraint constraint, const std::string& document) {
    std::vector<TokenId> ids = tokenizer.encode(document, {.add_special = false, .parse_special = false});
    ids.push_back(end);
    for (const TokenId token : ids) {
      logits.assign(tokenizer.size(), 0);
      seconds += cpu_seconds([&] {
        constraint.mask(logits);
        if (logits[token] == 0) constraint.accept(token);
      });
      ++tokens;
      if (logits[token] != 0) return false;
    }
    return true;
  }

  void report(const JsonValue& job) {
    std::optional<Constraint> start;
    try {
      start.emplace(Grammar::json_schema(job.at("schema")), *index, std::span(&end, 1));
    } catch (const Error& error) {
      return fmt::print("{{\"error\": {}}}\n", json_string(error.what()).value());
    }
    std::vector<std::string> replies;
    for (int i = 0; i < job.get<int>("walks"); ++i) {
      if (const std::optional<std::string> text = walk(*start)) {
        replies.push_back(
            fmt::format("\"{:02x}\"", fmt::join(std::vector<unsigned char>(text->begin(), text->end()), "")));
      }
    }
    seconds = 0;
    tokens = 0;
    std::vector<std::string_view> accepted;
    for (const std::string& document : job.get<std::vector<std::string>>("documents")) {
      accepted.emplace_back(accepts(*start, document) ? "true" : "false");
    }
    fmt::print("{{\"hex\": [{}], \"accepted\": [{}], \"tokens\": {}, \"seconds\": {}}}\n", fmt::join(replies, ","),
               fmt::join(accepted, ","), tokens, seconds);
  }
};

}  // namespace
}  // namespace treadle

int main(int argc, char** argv) {
  using namespace treadle;
  if (argc != 2) return 2;
  try {
    const std::filesystem::path model = argv[1];
    Walker walker{(is_directory(model) ? load_tokenizer(model) : load_tokenizer(open_gguf(model))).value()};
    fmt::print("{{\"vocabulary\": {}, \"index_seconds\": {}}}\n", walker.tokenizer.size(), walker.index_seconds);
    for (const JsonValue& job : JsonValue::read("-").elements()) walker.report(job);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
