#pragma once

#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "text/grammar/constraint.h"

namespace treadle::test {

inline Grammar schema(std::string_view text) { return Grammar::json_schema(JsonValue::parse(text, "schema")); }

/// The tokens whose logits were left alone.
inline std::vector<TokenId> unmasked(std::span<const float> logits) {
  std::vector<TokenId> tokens;
  for (TokenId token = 0; token < std::ssize(logits); ++token) {
    if (!std::isinf(logits[token])) tokens.push_back(token);
  }
  return tokens;
}

/// Chooses tokens as no model would. An even choice would hardly ever close a string, so it often looks for syntax.
class RandomWriter {
 public:
  explicit RandomWriter(const Tokenizer& tokenizer) : is_syntax_(tokenizer.size()) {
    for (TokenId token = 0; token < tokenizer.size(); ++token) {
      is_syntax_[token] = tokenizer.bytes(token).find_first_of("\"\\,]}") != std::string::npos;
    }
  }

  TokenId choose(const std::vector<TokenId>& allowed) {
    const bool wants_syntax = random_() % 3 == 0;
    TokenId token = allowed[random_() % allowed.size()];
    for (int tries = 0; wants_syntax && !is_syntax_[token] && tries < 500; ++tries) {
      token = allowed[random_() % allowed.size()];
    }
    return token;
  }

 private:
  std::vector<bool> is_syntax_;
  std::mt19937 random_{1};
};

}  // namespace treadle::test
