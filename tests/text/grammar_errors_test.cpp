#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "support/errors.h"
#include "text/grammar_support.h"
#include "text/tokenizer_support.h"

namespace treadle::test {
namespace {

TEST(GrammarFaults, InAMalformedSchema) {
  const std::pair<std::string_view, std::string_view> faults[] = {
      {R"({"format": 1})", "format must be a string"},
      {R"({"anyOf": {}})", "anyOf must be an array"},
      {R"({"prefixItems": [], "items": []})", "items must be one schema where there is prefixItems"},
  };
  for (const auto& fault : faults) {
    EXPECT_TRUE(throws<FormatError>([&] { schema(fault.first); }, {fault.second})) << fault.first;
  }

  // No JSON text parses to this, but a program can build it.
  const JsonValue damaged(Json::object({{"const", "\xFF"}}), "schema");
  EXPECT_TRUE(throws<FormatError>([&] { Grammar::json_schema(damaged); }, {"must be UTF-8"}));
}

TEST(GrammarFaults, InTheTokensOfAConstraint) {
  const Tokenizer tokenizer = small_tokenizer("bert_cased");
  const TokenIndex index(tokenizer);
  // Word pieces do not fall back on bytes, and none of these holds a control character.
  const Grammar grammar = Grammar::literal("\x01");
  EXPECT_TRUE(throws<IndexError>([&] { const Constraint constraint(grammar, index, Ids{-1}); }, {"end token -1"}));

  Constraint constraint(grammar, index, Ids{0});
  std::vector<float> logits(tokenizer.size());
  EXPECT_TRUE(throws<ValueError>([&] { constraint.mask(logits); }, {"no token for what the reply's format needs"}));
}

}  // namespace
}  // namespace treadle::test
