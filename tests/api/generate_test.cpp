#include <cmath>
#include <future>
#include <set>

#include "api/small_models.h"
#include "support/resource_cap.h"
#include "treadle/files.h"
#include "treadle/ops.h"

namespace treadle::test {
namespace {

/// Longer than the model's own, so it warns.
Model roomy_model(LoadOptions options = {}) {
  const CapturedLog quiet;
  options.threads = 1;
  options.context = 1024;
  return Model(chat_model(), options);
}

TEST(Load, TellsWhatTheModelIs) {
  const ModelInfo info = Model(chat_model(), {.threads = 1, .context = 64}).info();
  std::int64_t parameters = 0;
  for (const auto& [name, tensor] : load_safetensors(fixture("llama/model.safetensors"))) parameters += tensor.count();
  EXPECT_EQ(info.task, Task::generate);
  EXPECT_EQ(info.path, chat_model());
  EXPECT_EQ(info.architecture, "llama");
  EXPECT_EQ(info.parameters, parameters);
  EXPECT_EQ(info.vocabulary, 53);
  EXPECT_EQ(info.context, 64);
  EXPECT_TRUE(info.has_chat_template);
  EXPECT_EQ(Model(chat_model(), {.threads = 1, .cache_tokens = 32}).info().context, 32);
}

TEST(Load, RefusesOneThreadTooMany) {
  const test::ResourceCap cap;
  EXPECT_TRUE(throws<LimitError>([] { Model(chat_model(), {.threads = 1025}); }, {"threads", "1024"}));
}

TEST(Load, NamesABadOption) {
  const auto loading = [](const LoadOptions& options) { return [=] { Model(chat_model(), options); }; };
  EXPECT_TRUE(throws<ValueError>(loading({.threads = -1}), {"threads"}));
  EXPECT_TRUE(throws<DeviceError>(loading({.device = "abacus"}), {"abacus"}));
  EXPECT_TRUE(throws<ValueError>(loading({.split = {1, 2}}), {"share"}));
  EXPECT_TRUE(throws<Error>(loading({.isa = "z80"}), {"z80"}));
  EXPECT_TRUE(throws<ValueError>(loading({.quantize = "q9"}), {"q9"}));
  EXPECT_TRUE(throws<Error>(loading({.kv_type = "q4_k"}), {"q4_k"}));
  EXPECT_TRUE(throws<ValueError>(loading({.chunk = -1}), {"chunk"}));
  EXPECT_TRUE(throws<FileError>(loading({.lora = "/no/such/adapter"}), {"/no/such/adapter"}));
  EXPECT_TRUE(throws<ValueError>(loading({.pooling = "mean"}), {"pooling"}));
  EXPECT_TRUE(throws<FileError>([] { Model("/no/such.gguf"); }, {"/no/such.gguf"}));
  EXPECT_TRUE(throws<ValueError>(loading({.task = Task::tokenize, .lora = "typo"}), {"lora means nothing"}));
  EXPECT_TRUE(throws<ValueError>([] { Model(embedder(), {.parallel = 2}); }, {"parallel means nothing"}));
}

TEST(Generate, HasTheLogProbabilitiesOfTransformers) {
  const auto expected = load_safetensors(fixture("llama/expected.safetensors"));
  const std::vector<float> ids = to_floats(expected.at("tokens"));
  const std::vector<float> all = to_floats(expected.at("logits"));
  const std::span logits = std::span(all).last(53);
  double sum = 0;
  for (const float logit : logits) sum += std::exp(double{logit});

  for (const char* device : {"cpu", "reference", "cpu,reference"}) {
    const Model model(fixture("llama").native(), {.threads = 1, .device = device, .kv_type = "f32", .chunk = 16});
    const Reply reply = model.generate(std::vector<Token>(ids.begin(), ids.end()), {.max_tokens = 1, .logprobs = 99});
    const ChosenToken& token = reply.tokens.at(0);
    EXPECT_EQ(token.id, std::ranges::max_element(logits) - logits.begin());
    EXPECT_EQ(token.logprob, token.likeliest.at(0).logprob);
    ASSERT_EQ(token.likeliest.size(), 53U);
    for (const auto& [id, logprob] : token.likeliest) EXPECT_NEAR(logprob, logits[id] - std::log(sum), 1e-3);
    EXPECT_EQ(reply.prompt_tokens, std::ssize(ids));
    EXPECT_TRUE(throws<UnsupportedError>([&] { model.generate("a"); }, {"no tokenizer"}));
  }
}

TEST(Generate, RepeatsItselfFromTheSeedThatItReports) {
  const Model model = roomy_model();
  GenerateOptions options = sampled(30);
  options.seed.reset();
  const Reply first = model.generate("once", options);
  EXPECT_EQ(model.generate("once", sampled(30, first.seed)).text, first.text);
  EXPECT_NE(model.generate("once", sampled(30, first.seed + 1)).text, first.text);
  EXPECT_EQ(first.text, model.detokenize(ids_of(first), true));
  EXPECT_EQ(first.finish_reason, FinishReason::length);
}

TEST(Generate, HonoursEachSamplingOption) {
  const Model model = roomy_model();
  const auto with = [&](std::optional<float> GenerateOptions::* member, float value) {
    GenerateOptions options = sampled(40);
    options.*member = value;
    return ids_of(model.generate("once", options));
  };
  const std::vector<Token> plain = ids_of(model.generate("once", sampled(40)));
  const std::vector<Token> greedy = ids_of(model.generate("once", {.max_tokens = 40, .ignore_eos = true}));
  ASSERT_NE(plain, greedy);
  EXPECT_EQ(with(&GenerateOptions::temperature, 0), greedy);
  EXPECT_EQ(with(&GenerateOptions::top_p, 0), greedy);
  EXPECT_EQ(with(&GenerateOptions::min_p, 1), greedy);
  EXPECT_EQ(ids_of(model.generate("once", {.max_tokens = 40, .temperature = 3, .top_k = 1, .ignore_eos = true})),
            greedy);
  EXPECT_NE(with(&GenerateOptions::repetition_penalty, 50), plain);
  for (const auto penalty : {&GenerateOptions::frequency_penalty, &GenerateOptions::presence_penalty}) {
    const std::vector<Token> ids = with(penalty, 100);
    EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), 40U);
  }
}

TEST(Generate, EndsBeforeAStopAndStreamsTheSameText) {
  const Model model = roomy_model();
  GenerateOptions options = sampled(40);
  const std::string whole = model.generate("once", options).text;
  options.stops = {whole.substr(20, 3)};
  std::string pushed;
  options.on_piece = [&](const Piece& piece) { pushed += piece.text; };
  Stream stream = model.stream("once", options);
  std::string pulled;
  while (const std::optional<Piece> piece = stream.next()) pulled += piece->text;
  EXPECT_EQ(pulled, whole.substr(0, whole.find(options.stops[0])));
  EXPECT_EQ(pushed, pulled);
  EXPECT_EQ(stream.reply().text, pulled);
  EXPECT_EQ(stream.reply().finish_reason, FinishReason::stop);
  EXPECT_FALSE(stream.next());
}

TEST(Generate, FollowsASchema) {
  const Model model = roomy_model();
  const GenerateOptions options{.seed = 3, .json_schema = R"({"enum": ["warp", "weft"]})"};
  for (const Reply& reply : {model.generate("once", options), model.chat({{{"user", "hi"}}}, options)}) {
    EXPECT_TRUE(reply.text == R"("warp")" || reply.text == R"("weft")") << reply.text;
    EXPECT_EQ(reply.finish_reason, FinishReason::stop);
  }
}

TEST(Generate, RefusesABadRequestAndThenWorks) {
  const Model model(chat_model(), {.threads = 1});
  EXPECT_TRUE(throws<LimitError>([&] { model.stream(std::string(97, 'a')); }, {"97", "96"}));
  EXPECT_TRUE(throws<Error>([&] { model.generate(""); }));
  EXPECT_TRUE(throws<IndexError>([&] { model.generate(std::vector<Token>{-1}); }));
  EXPECT_TRUE(throws<ValueError>([&] { model.generate("a", {.max_tokens = -1}); }));
  EXPECT_TRUE(throws<ValueError>([&] { model.generate("a", {.top_p = 2}); }));
  EXPECT_TRUE(throws<FormatError>([&] { model.generate("a", {.stops = {"\xFF"}}); }, {"UTF-8"}));
  EXPECT_TRUE(throws<FormatError>([&] { model.generate("a", {.json_schema = "{"}); }, {"json_schema"}));
  EXPECT_TRUE(throws<UnsupportedError>([&] { model.embed(std::vector<std::string>{"a"}); }, {"not to embed"}));
  EXPECT_EQ(model.generate("a", {.max_tokens = 0}).finish_reason, FinishReason::length);
  EXPECT_EQ(model.generate(std::string(90, 'a'), {.ignore_eos = true}).finish_reason, FinishReason::length);
}

TEST(Chat, ReusesTheConversationSoFarWithTheSameBits) {
  const Model model = roomy_model();
  Chat chat{.messages = {{"user", std::string(70, 'a')}}};
  const Reply first = model.chat(chat, sampled(5));
  EXPECT_EQ(first.cached_tokens, 0);
  chat.messages.insert(chat.messages.end(), {{"assistant", first.text}, {"user", "more"}});
  const Reply warm = model.chat(chat, sampled(5));
  EXPECT_GE(warm.cached_tokens, 64);
  EXPECT_EQ(logprobs_of(warm), logprobs_of(roomy_model().generate(model.apply_template(chat).tokens, sampled(5))));
}

TEST(Chat, TellsACallApartFromTheText) {
  const Chat chat{.messages = {{"user", "hi"}},
                  .tools = R"([{"function": {"name": "weave", "parameters": {"type": "object", "required": ["way"],
                               "properties": {"way": {"const": "up"}}, "additionalProperties": false}}}])",
                  .json = R"({"tool_choice": "required", "parallel_tool_calls": false})"};
  const Reply reply = roomy_model().chat(chat);
  EXPECT_EQ(reply.finish_reason, FinishReason::tool_calls);
  EXPECT_EQ(reply.text, "");
  ASSERT_EQ(reply.tool_calls.size(), 1U);
  EXPECT_EQ(reply.tool_calls[0].name, "weave");
  EXPECT_EQ(JsonValue::parse(reply.tool_calls[0].arguments, "arguments").dump(), R"({"way":"up"})");
}

TEST(Chat, TellsReasoningApartFromTheText) {
  const ScratchFolder folder;
  const Model model(write_chat_model(folder, "{{ messages[0].content }}<think>"), {.threads = 1});
  const Reply reply = model.chat({{{"user", "hi"}}}, sampled(10));
  EXPECT_EQ(reply.text, "");
  EXPECT_GT(reply.reasoning.size(), 5U);
}

TEST(Stream, OutlivesItsModelAndNeverBlocksAnother) {
  const Reply alone = roomy_model().generate("once", sampled(20));
  std::optional<Model> model = roomy_model({.parallel = 1});
  Stream first = model->stream("once", sampled(20));
  ASSERT_TRUE(first.next());
  EXPECT_FALSE(first.reply().finish_reason);
  // The only place is taken, so this has to compute the first reply too.
  EXPECT_EQ(model->generate("once", sampled(20)).text, alone.text);
  model.reset();
  while (first.next()) {
  }
  EXPECT_EQ(logprobs_of(first.reply()), logprobs_of(alone));
}

TEST(Threads, GetTheBitsThatEachWouldAloneFromSeveralModels) {
  const std::vector<Model> writers{Model(chat_model(), {.threads = 2, .chunk = 8, .parallel = 2}),
                                   Model(chat_model(), {.threads = 2})};
  const Model vectors(embedder(), {.threads = 2, .chunk = 16});
  const auto work = [&](int index) {
    const std::string text(1 + 4 * index, static_cast<char>('a' + index));
    const Reply reply = writers[index % 4 / 3].generate(text, sampled(25, index));
    return std::pair(logprobs_of(reply), vectors.embed(std::vector<std::string>(6, text.substr(0, 20))));
  };
  std::vector<std::future<decltype(work(0))>> together;
  for (int index = 0; index < 12; ++index) together.push_back(std::async(std::launch::async, work, index));
  for (const auto& each : together) each.wait();
  for (int index = 0; index < 12; ++index) EXPECT_EQ(together[index].get(), work(index)) << index;
}

}  // namespace
}  // namespace treadle::test
