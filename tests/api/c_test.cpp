// The C interface, against the C++ one. The examples compile its header as C.

#include "treadle/c.h"

#include <cstddef>
#include <cstring>
#include <memory>
#include <thread>

#include "api/small_models.h"
#include "support/resource_cap.h"

namespace treadle::test {
namespace {

template <class Options>
Options initialized(void (*init)(Options*, std::size_t)) {
  Options options;
  std::memset(&options, 0xAB, sizeof(options));
  init(&options, sizeof(options));
  return options;
}

template <class T>
struct Owned {
  Owned() = default;
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { treadle_free(pointer); }

  const T* operator->() const { return pointer; }
  const T** place() {
    treadle_free(pointer);
    return &pointer;
  }

  const T* pointer = nullptr;
};

auto load(const std::string& name) {
  auto options = initialized(treadle_load_options_init);
  options.threads = 1;
  treadle_model* model = nullptr;
  EXPECT_EQ(treadle_model_load(name.c_str(), &options, nullptr, &model), TREADLE_OK) << treadle_error_message();
  return std::unique_ptr<treadle_model, void (*)(treadle_model*)>(model, treadle_model_free);
}

testing::AssertionResult fails(treadle_status status, treadle_status expected, std::string_view phrase) {
  const std::string_view message = treadle_error_message();
  if (status == expected && message.find(phrase) != std::string_view::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << status << ": " << message;
}

TEST(C, TellsOfTheModel) {
  const auto model = load(embedder());
  const treadle_model_info* info = treadle_model_get_info(model.get());
  const ModelInfo expected = Model(embedder(), {.threads = 1}).info();
  EXPECT_EQ(info->task, TREADLE_TASK_EMBED);
  EXPECT_EQ(info->path, expected.path);
  EXPECT_STREQ(info->architecture, "bert");
  EXPECT_EQ(std::tie(info->parameters, info->vocabulary, info->context, info->dimensions),
            std::tie(expected.parameters, expected.vocabulary, expected.context, expected.dimensions));
  EXPECT_EQ(treadle_version(), version());
}

TEST(C, TokenizesTextThatHoldsANullByte) {
  const std::string folder = test_file("text/tokenizers/llama2");
  auto options = initialized(treadle_load_options_init);
  options.task = TREADLE_TASK_TOKENIZE;
  treadle_model* model = nullptr;
  ASSERT_EQ(treadle_model_load(folder.c_str(), &options, nullptr, &model), TREADLE_OK);
  const std::string text("a\0é</s>", 8);
  const Tokens expected = Model(folder, {.task = Task::tokenize}).tokenize(text);
  Owned<treadle_text> tokens;
  Owned<treadle_text> back;
  EXPECT_EQ(treadle_tokenize(model, text.data(), 8, TREADLE_ADD_SPECIAL | TREADLE_PARSE_SPECIAL, tokens.place()), 0);
  EXPECT_EQ(treadle_detokenize(model, tokens->tokens, tokens->token_count, TREADLE_SKIP_SPECIAL, back.place()), 0);
  treadle_model_free(model);

  ASSERT_EQ(std::vector(tokens->tokens, tokens->tokens + tokens->token_count), expected.ids);
  for (std::size_t at = 0; at < expected.ids.size(); ++at) {
    EXPECT_EQ((Offsets{tokens->offsets[at].begin, tokens->offsets[at].end}), expected.offsets[at]);
  }
  EXPECT_EQ(std::string(back->text, back->length), text.substr(0, 4));
}

TEST(C, GeneratesAndChatsAsTheCppInterfaceDoes) {
  const auto model = load(chat_model());
  const Model same(chat_model(), {.threads = 1});
  auto options = initialized(treadle_generate_options_init);
  std::string streamed;
  options.max_tokens = 12;
  options.seed = 5;
  options.temperature = 2;
  options.ignore_eos = true;
  options.logprobs = 2;
  options.user = &streamed;
  options.on_piece = [](void* user, const treadle_reply* piece) {
    static_cast<std::string*>(user)->append(piece->text, piece->length);
    return true;
  };
  const treadle_message message{"user", "say <end>"};
  auto conversation = initialized(treadle_conversation_init);
  conversation.messages = &message;
  conversation.message_count = 1;
  const Reply expected = same.chat({{{"user", "say <end>"}}},
                                   {.max_tokens = 12, .temperature = 2, .seed = 5, .ignore_eos = true, .logprobs = 2});

  Owned<treadle_reply> reply;
  ASSERT_EQ(treadle_chat(model.get(), &conversation, &options, nullptr, reply.place()), TREADLE_OK);
  EXPECT_EQ(reply->text, expected.text);
  EXPECT_EQ(streamed, expected.text);
  EXPECT_EQ(reply->finish_reason, TREADLE_FINISH_LENGTH);
  EXPECT_EQ(reply->seed, 5U);
  EXPECT_EQ(reply->prompt_tokens, expected.prompt_tokens);
  ASSERT_EQ(reply->token_count, 12U);
  ASSERT_EQ(reply->likeliest_per_token, 2U);
  EXPECT_EQ(reply->tokens[11].logprob, expected.tokens[11].logprob);
  EXPECT_EQ(reply->likeliest[23].id, expected.tokens[11].likeliest[1].id);

  Owned<treadle_text> prompt;
  ASSERT_EQ(treadle_apply_template(model.get(), &conversation, prompt.place()), TREADLE_OK);
  EXPECT_STREQ(prompt->text, "<s>user:say <end><end>assistant:");
  streamed.clear();
  EXPECT_EQ(treadle_generate_from_tokens(model.get(), prompt->tokens, prompt->token_count, &options, nullptr, nullptr),
            0);
  EXPECT_EQ(streamed, expected.text);

  ASSERT_EQ(treadle_generate(model.get(), "once", nullptr, nullptr, reply.place()), TREADLE_OK);
  EXPECT_EQ(reply->text, same.generate("once").text);
}

TEST(C, EmbedsAndReranksAsTheCppInterfaceDoes) {
  const char* texts[] = {"the loom", "", "a shed"};
  const std::vector<std::string> same(std::begin(texts), std::end(texts));
  auto options = initialized(treadle_embed_options_init);
  options.prompt = "a ";

  Owned<treadle_embeddings> vectors;
  ASSERT_EQ(treadle_embed(load(embedder()).get(), texts, 3, &options, nullptr, vectors.place()), TREADLE_OK);
  ASSERT_EQ(vectors->count * vectors->dimensions, 21U);
  EXPECT_EQ(std::vector(vectors->values + 14, vectors->values + 21),
            Model(embedder(), {.threads = 1}).embed(same, {.prompt = "a "})[2]);

  Owned<treadle_ranking> ranking;
  ASSERT_EQ(treadle_rerank(load(reranker()).get(), "loom?", texts, 3, &options, nullptr, ranking.place()), TREADLE_OK);
  const std::vector<Ranked> expected = Model(reranker(), {.threads = 1}).rerank("a loom?", same);
  ASSERT_EQ(ranking->count, 3U);
  for (std::size_t at = 0; at < 3; ++at) {
    EXPECT_EQ(ranking->documents[at].index, expected[at].index);
    EXPECT_EQ(ranking->documents[at].score, expected[at].score);
  }
}

TEST(C, IsCancelledByTheFlagOrByEitherCallback) {
  const auto model = load(chat_model());
  auto options = initialized(treadle_generate_options_init);
  auto control = initialized(treadle_control_init);
  const auto generate = [&] { return treadle_generate(model.get(), "a", &options, &control, nullptr); };
  options.max_tokens = 3;

  treadle_cancellation* flag = treadle_cancellation_new();
  control.cancellation = flag;
  treadle_cancel(flag);
  EXPECT_EQ(generate(), TREADLE_CANCELLED);
  treadle_cancellation_reset(flag);
  EXPECT_EQ(generate(), TREADLE_OK);

  options.on_piece = [](void*, const treadle_reply*) { return false; };
  EXPECT_EQ(generate(), TREADLE_CANCELLED);
  // NOLINTNEXTLINE(bugprone-std-exception-baseclass): a host may throw anything.
  options.on_piece = [](void*, const treadle_reply*) -> bool { throw 1; };
  EXPECT_TRUE(fails(generate(), TREADLE_ERROR_OTHER, "callback"));
  options.on_piece = nullptr;

  control.on_progress = [](void*, const treadle_progress* progress) { return progress->stage != TREADLE_STAGE_LOAD; };
  EXPECT_EQ(generate(), TREADLE_OK);
  treadle_model* other = model.get();
  EXPECT_EQ(treadle_model_load(chat_model().c_str(), nullptr, &control, &other), TREADLE_CANCELLED);
  EXPECT_EQ(other, nullptr);
  treadle_cancellation_free(flag);
}

TEST(C, RefusesNullsAndBadText) {
  const auto model = load(chat_model());
  treadle_model* other = nullptr;
  Owned<treadle_text> text;
  Owned<treadle_embeddings> vectors;
  Owned<treadle_ranking> ranking;
  const char* holed[] = {"a", nullptr};
  const treadle_token outside = 99;
  const treadle_message empty{"user", nullptr};
  auto conversation = initialized(treadle_conversation_init);
  conversation.message_count = 1;
  constexpr treadle_status value = TREADLE_ERROR_VALUE;

  EXPECT_TRUE(fails(treadle_model_load(nullptr, nullptr, nullptr, &other), value, "name is null"));
  EXPECT_TRUE(fails(treadle_model_load("a", nullptr, nullptr, nullptr), value, "result is null"));
  EXPECT_TRUE(fails(treadle_model_load("/\xFF.gguf", nullptr, nullptr, &other), TREADLE_ERROR_FILE, R"(/\xFF.gguf)"));
  EXPECT_TRUE(fails(treadle_tokenize(nullptr, "a", 1, 0, text.place()), value, "model is null"));
  EXPECT_TRUE(fails(treadle_tokenize(model.get(), nullptr, 1, 0, text.place()), value, "text is null"));
  EXPECT_TRUE(fails(treadle_tokenize(model.get(), "a", 1, TREADLE_SKIP_SPECIAL, text.place()), value, "flags"));
  EXPECT_TRUE(fails(treadle_tokenize(model.get(), "\xC3", 1, 0, text.place()), TREADLE_ERROR_FORMAT, "UTF-8"));
  EXPECT_TRUE(fails(treadle_detokenize(model.get(), &outside, 1, 0, text.place()), TREADLE_ERROR_INDEX, "99"));
  EXPECT_TRUE(fails(treadle_apply_template(model.get(), nullptr, text.place()), value, "conversation is null"));
  EXPECT_TRUE(fails(treadle_chat(model.get(), &conversation, nullptr, nullptr, nullptr), value, "messages is null"));
  conversation.messages = &empty;
  EXPECT_TRUE(fails(treadle_chat(model.get(), &conversation, nullptr, nullptr, nullptr), value, "content is null"));
  EXPECT_TRUE(fails(treadle_generate(model.get(), nullptr, nullptr, nullptr, nullptr), value, "prompt is null"));
  EXPECT_TRUE(fails(treadle_generate(model.get(), std::string(200, 'a').c_str(), nullptr, nullptr, nullptr),
                    TREADLE_ERROR_LIMIT, "200"));
  EXPECT_TRUE(
      fails(treadle_embed(model.get(), holed, 2, nullptr, nullptr, vectors.place()), value, "texts[1] is null"));
  EXPECT_TRUE(fails(treadle_rerank(model.get(), nullptr, holed, 1, nullptr, nullptr, ranking.place()), value, "query"));
  EXPECT_TRUE(fails(treadle_embed(model.get(), holed, 1, nullptr, nullptr, vectors.place()), TREADLE_ERROR_UNSUPPORTED,
                    "not to embed"));
  std::thread([] { EXPECT_STREQ(treadle_error_message(), ""); }).join();

  EXPECT_EQ(treadle_tokenize(model.get(), nullptr, 0, 0, text.place()), TREADLE_OK);
  EXPECT_EQ(treadle_model_get_info(nullptr), nullptr);
  treadle_model_free(nullptr);
  treadle_cancel(nullptr);
  treadle_control_init(nullptr, sizeof(treadle_control));
}

TEST(C, TakesTheStructsOfOlderAndNewerHeaders) {
  const ResourceCap cap;
  const auto model = load(chat_model());
  const auto generate = [&](const treadle_generate_options& options) {
    return treadle_generate(model.get(), "a", &options, nullptr, nullptr);
  };
  EXPECT_TRUE(fails(generate({}), TREADLE_ERROR_VALUE, "treadle_generate_options_init()"));

  // What lies past an older struct is neither written nor read.
  treadle_generate_options older{.top_p = 7};
  treadle_generate_options_init(&older, offsetof(treadle_generate_options, temperature));
  EXPECT_EQ(older.top_p, 7);
  EXPECT_EQ(generate(older), TREADLE_OK);

  struct {
    treadle_generate_options known;
    std::int64_t later = 1;
  } newer;
  treadle_generate_options_init(&newer.known, sizeof(newer));
  EXPECT_EQ(generate(newer.known), TREADLE_OK);
  newer.later = 1;
  EXPECT_TRUE(fails(generate(newer.known), TREADLE_ERROR_UNSUPPORTED, "does not have"));
  older.size = 4096 + alignof(std::size_t);
  EXPECT_TRUE(fails(generate(older), TREADLE_ERROR_VALUE, "size of 4104"));
}

TEST(C, HearsTheLog) {
  std::vector<std::pair<treadle_log_level, std::string>> lines;
  const auto hear = [](void* user, treadle_log_level level, const char* message) {
    static_cast<decltype(lines)*>(user)->emplace_back(level, message);
  };
  const auto model = load(chat_model());
  Owned<treadle_text> text;
  ASSERT_EQ(treadle_set_log_callback(hear, &lines, TREADLE_LOG_INFO), TREADLE_OK);
  EXPECT_EQ(treadle_tokenize(model.get(), "A", 1, 0, text.place()), TREADLE_OK);
  ASSERT_EQ(treadle_set_log_callback(nullptr, nullptr, TREADLE_LOG_INFO), TREADLE_OK);
  ASSERT_EQ(lines.size(), 1U);
  EXPECT_EQ(lines[0].first, TREADLE_LOG_WARNING);
  EXPECT_TRUE(lines[0].second.starts_with("this vocabulary has no token"));
}

}  // namespace
}  // namespace treadle::test
