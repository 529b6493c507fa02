#include <gtest/gtest.h>

#include <algorithm>

#include "support/errors.h"
#include "text/grammar/automaton.h"
#include "text/grammar_support.h"
#include "text/tokenizer/utf8.h"
#include "text/tokenizer_support.h"

namespace treadle::test {
namespace {

/// One vocabulary of bytes, and one of characters that falls back on bytes.
class Masks : public testing::TestWithParam<const char*> {
 protected:
  Constraint start(const Grammar& grammar) const { return {grammar, index, std::span(&end, 1)}; }

  /// With more logits than tokens, as a padded embedding table gives.
  Ids allowed(Constraint& constraint) const {
    std::vector<float> logits(tokenizer.size() + 70);
    constraint.mask(logits);
    return unmasked(logits);
  }

  bool allows(Constraint& constraint, TokenId token) const {
    return std::ranges::count(allowed(constraint), token) > 0;
  }

  TokenId byte_token(char byte) const {
    TokenId token = 0;
    while (tokenizer.bytes(token) != std::string(1, byte)) ++token;
    return token;
  }

  void write(Constraint& constraint, std::string_view text) const {
    for (const char byte : text) constraint.accept(byte_token(byte));
  }

  TokenId first_special_from(TokenId token) const {
    while (!tokenizer.is_special(token)) ++token;
    return token;
  }

  Tokenizer tokenizer = small_tokenizer(GetParam());
  TokenIndex index{tokenizer};
  TokenId end = first_special_from(0);
};

INSTANTIATE_TEST_SUITE_P(Vocabularies, Masks, testing::Values("qwen", "llama2"));

TEST_P(Masks, AreTheTokensWhoseBytesCanFollow) {
  std::vector<std::string> bytes;
  for (TokenId token = 0; token < tokenizer.size(); ++token) {
    bytes.push_back(tokenizer.is_special(token) ? "" : tokenizer.bytes(token));
  }
  RandomWriter writer(tokenizer);
  for (const char* text :
       {"true", R"({"type": "string", "minLength": 2, "maxLength": 7})",
        R"({"anyOf": [{"type": "string", "maxLength": 2}, {"const": "the thing"}]})",
        R"({"properties": {"the": {"type": "integer"}}, "additionalProperties": {"maxLength": 40}})"}) {
    const Grammar grammar = schema(text);
    grammar::Automaton automaton(grammar.rules());
    const auto after = [&](grammar::Automaton::State state, TokenId token) {
      for (const char byte : bytes[token]) state = automaton.next(state, byte);
      return state;
    };
    for (int walk = 0; walk < 20; ++walk) {
      Constraint constraint = start(grammar);
      grammar::Automaton::State state = automaton.start();
      std::string reply;
      for (int step = 0; step < 60; ++step) {
        automaton.renew_budget();
        Ids expected;
        for (TokenId token = 0; token < tokenizer.size(); ++token) {
          const bool fits = !bytes[token].empty() && after(state, token) != grammar::Automaton::kDead;
          if (token == end ? automaton.is_complete(state) : fits) expected.push_back(token);
        }
        ASSERT_EQ(allowed(constraint), expected) << text << " after " << reply;
        const TokenId token = writer.choose(expected);
        constraint.accept(token);
        if (token == end) {
          EXPECT_EQ(utf8::valid_length(reply), reply.size());
          EXPECT_NO_THROW(JsonValue::parse(reply, "reply"));
          break;
        }
        state = after(state, token);
        reply += bytes[token];
      }
    }
  }
}

TEST_P(Masks, LeaveTheOtherLogitsAlone) {
  Constraint constraint = start(schema(R"({"type": "string"})"));
  write(constraint, "\"");
  std::vector<float> logits(tokenizer.size(), 2.5F);
  constraint.mask(logits);
  EXPECT_EQ(logits[byte_token('a')], 2.5F);
  EXPECT_EQ(logits[byte_token('\n')], -INFINITY);
}

TEST_P(Masks, AllowTheEndOnlyWhenTheTextIsComplete) {
  Constraint constraint = start(schema(R"({"type": "integer", "minimum": 10, "maximum": 100})"));
  write(constraint, "1");
  EXPECT_FALSE(constraint.is_complete() || allows(constraint, end));
  EXPECT_TRUE(throws<ValueError>([&] { constraint.accept(end); }));
  write(constraint, "0");
  EXPECT_TRUE(constraint.is_complete() && allows(constraint, end) && !constraint.must_end());
  write(constraint, "0");
  EXPECT_TRUE(constraint.must_end());
  EXPECT_EQ(allowed(constraint), Ids{end});
}

TEST_P(Masks, NeverTakeAnEndTokenForText) {
  const TokenId letter = byte_token('a');
  Constraint constraint(schema(R"({"type": "string"})"), index, std::span(&letter, 1));
  write(constraint, "\"");
  EXPECT_FALSE(allows(constraint, letter));
}

TEST_P(Masks, SaySoWhenNoTokenIsLeft) {
  Constraint constraint(Grammar::literal(""), index, {});
  EXPECT_TRUE(throws<ValueError>([&] { allowed(constraint); }, {"no end token"}));
}

TEST_P(Masks, AllowASpecialTokenOnlyForALiteral) {
  const TokenId special = first_special_from(end + 1);
  const std::string marker = tokenizer.bytes(special);
  Constraint call =
      start(Grammar::sequence({Grammar::literal(marker + " "), schema("{\"const\": \"" + marker + "\"}")}));
  EXPECT_TRUE(allows(call, special));
  call.accept(special);
  write(call, " \"");
  EXPECT_FALSE(allows(call, special));
  EXPECT_TRUE(throws<ValueError>([&] { call.accept(special); }));
  write(call, marker + "\"");
  EXPECT_TRUE(call.must_end());

  Constraint thought = start(Grammar::text_through(marker));
  write(thought, "a" + marker.substr(0, 1));
  EXPECT_EQ(std::ranges::count_if(allowed(thought), [&](TokenId token) { return tokenizer.is_special(token); }), 1);
  thought.accept(special);
  EXPECT_TRUE(thought.must_end());
}

TEST_P(Masks, AreUnchangedByARefusedTokenOrByACopy) {
  Constraint constraint = start(Grammar::json_object());
  write(constraint, "{");
  const Ids before = allowed(constraint);
  for (const TokenId token : {byte_token('x'), -1, static_cast<TokenId>(tokenizer.size())}) {
    EXPECT_TRUE(throws<ValueError>([&] { constraint.accept(token); }));
  }
  Constraint copy = constraint;
  write(copy, "}");
  EXPECT_TRUE(copy.must_end());
  EXPECT_EQ(allowed(constraint), before);
}

TEST_P(Masks, KeepTheirPlaceWhenTheCacheIsCleared) {
  // Each character is a new state, with a kilobyte of transitions, so the cache is cleared several times.
  Constraint constraint = start(schema(R"({"type": ["array", "string"], "items": {"$ref": "#"}, "maxLength": 20000})"));
  write(constraint, "[[[\"");
  const TokenId letter = byte_token('a');
  for (int i = 0; i < 20'000; ++i) {
    ASSERT_TRUE(i % 100 != 99 || allows(constraint, letter));
    constraint.accept(letter);
  }
  EXPECT_FALSE(allows(constraint, letter));
  write(constraint, "\"]]");
  EXPECT_FALSE(constraint.is_complete());
  write(constraint, "]");
  EXPECT_TRUE(constraint.must_end());
}

}  // namespace
}  // namespace treadle::test
