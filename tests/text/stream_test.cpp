#include <random>

#include "support/errors.h"
#include "text/stream/stop_filter.h"
#include "text/stream/stream_decoder.h"
#include "text/tokenizer_support.h"
#include "treadle/error.h"

namespace treadle::test {
namespace {

using Chunks = std::vector<std::string>;

/// What each byte gives, as a token of its own, and then what the end gives.
Chunks decode_bytes(std::string_view bytes) {
  const Tokenizer tokenizer = small_tokenizer("llama2");
  StreamDecoder decoder(tokenizer);
  Chunks chunks;
  for (const char byte : bytes)
    chunks.push_back(decoder.push(*tokenizer.find("<0x00>") + static_cast<unsigned char>(byte)));
  chunks.push_back(decoder.finish());
  return chunks;
}

TEST(StreamDecoder, HoldsACharacterUntilItIsWhole) { EXPECT_EQ(decode_bytes("🦙"), (Chunks{"", "", "", "🦙", ""})); }

TEST(StreamDecoder, EndsACutCharacterWithAReplacement) {
  EXPECT_EQ(decode_bytes("a\xF0\x9F"), (Chunks{"a", "", "", "\uFFFD"}));
}

TEST(StreamDecoder, ReplacesIllFormedBytesAsUnicodeRecommends) {
  // The example under "U+FFFD Substitution of Maximal Subparts" in chapter 3 of the standard.
  std::string text;
  for (const std::string& chunk : decode_bytes("\x61\xF1\x80\x80\xE1\x80\xC2\x62\x80\x63\x80\xBF\x64")) text += chunk;
  EXPECT_EQ(text, "a\uFFFD\uFFFD\uFFFDb\uFFFDc\uFFFD\uFFFDd");
}

TEST(StreamDecoder, KeepsTheFirstSpaceOfAContinuation) {
  const Tokenizer tokenizer = small_tokenizer("llama2");
  const Ids ids = tokenizer.encode("the loom", kBare);
  EXPECT_EQ(tokenizer.decode(ids), "the loom");
  EXPECT_EQ(tokenizer.decode(ids, {.continues_text = true}), " the loom");
}

TEST(StreamDecoder, GivesValidChunksForAnyTokens) {
  const Tokenizer tokenizer = small_tokenizer("gpt2");
  std::mt19937 random(1);
  StreamDecoder decoder(tokenizer);
  for (int step = 0; step < 5000; ++step) {
    const std::string chunk = decoder.push(static_cast<TokenId>(random() % tokenizer.size()));
    EXPECT_NO_THROW(decode_text("." + chunk, "chunk", LineEnds::keep));
  }
}

Chunks filter_chunks(const Chunks& stops, const Chunks& chunks) {
  StopFilter filter(stops);
  Chunks result;
  for (const std::string& chunk : chunks) result.push_back(filter.push(chunk));
  result.push_back(filter.finish());
  return result;
}

TEST(StopFilter, LeaksNoPartOfAStop) {
  EXPECT_EQ(filter_chunks({"END"}, {"a", "E", "N", "D", "b"}), (Chunks{"a", "", "", "", "", ""}));
  EXPECT_EQ(filter_chunks({"END"}, {"aEN", "ENDb"}), (Chunks{"a", "EN", ""}));
}

TEST(StopFilter, LosesNoHeldText) {
  EXPECT_EQ(filter_chunks({"END"}, {"aE", "N"}), (Chunks{"a", "", "EN"}));
  EXPECT_EQ(filter_chunks({"END"}, {"E", "N", "d"}), (Chunks{"", "", "ENd", ""}));
}

TEST(StopFilter, DoesNotSplitCharactersThatStartAlike) {
  EXPECT_EQ(filter_chunks({"éé"}, {"é", "è"}), (Chunks{"", "éè", ""}));
}

TEST(StopFilter, SaysWhichStopMatched) {
  StopFilter filter({"abcd", "c", "bc"});
  EXPECT_FALSE(filter.stopped());
  EXPECT_EQ(filter.push("abcd"), "a");
  EXPECT_EQ(filter.matched(), 2U);
}

TEST(StopFilter, RefusesBadStops) {
  EXPECT_TRUE(throws<ValueError>([] { StopFilter({""}).finish(); }, {"empty"}));
  EXPECT_TRUE(throws<ValueError>([] { StopFilter(Chunks{"a", "\xC3"}).finish(); }, {"2", "UTF-8"}));
}

TEST(StopFilter, AgreesWithASearchOfTheWholeText) {
  std::mt19937 random(2);
  const auto letters = [&](std::size_t count) {
    std::string text;
    while (text.size() < count) text += random() % 2 == 0 ? 'a' : 'b';
    return text;
  };
  for (int trial = 0; trial < 2000; ++trial) {
    const std::string stop = letters(1 + random() % 7);
    StopFilter filter({stop});
    std::string whole;
    std::string passed;
    for (int count = 0; count < 12; ++count) {
      const std::string chunk = letters(random() % 4);
      whole += chunk;
      passed += filter.push(chunk);
    }
    ASSERT_EQ(passed + filter.finish(), whole.substr(0, whole.find(stop))) << stop << " in " << whole;
    ASSERT_EQ(filter.stopped(), whole.find(stop) != std::string::npos);
  }
}

}  // namespace
}  // namespace treadle::test
