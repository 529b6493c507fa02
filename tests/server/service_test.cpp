// The service, with no socket before it, when the heap fails on any of its threads.

#include "server/service.h"

#include <gtest/gtest.h>

#include <semaphore>

#include "server/http/exchange.h"
#include "server/metrics.h"
#include "support/errors.h"
#include "support/scratch_folder.h"
#include "support/test_file.h"
#include "support/watched_heap.h"

namespace treadle::server {
namespace {

using test::throws;

const EngineOptions kSmall{.memory = {.context = 48, .sequences = 2}, .chunk = 16};

class Served : public testing::Test {
 protected:
  /// Asks for something, and leaves the result in its second argument.
  using Ask = std::function<void(const Responder&, std::vector<float>&)>;

  struct Answer {
    std::vector<float> result;
    Exchange::Output output;
  };

  Served() {
    const std::filesystem::path fixtures = test::test_file("models/fixtures");
    for (const char* file : {"llama/config.json", "llama/model.safetensors", "embedding/qwen3/tokenizer.json"}) {
      std::filesystem::copy(fixtures / file, folder_.path());
    }
    const std::vector<ModelSource> sources{
        {.checkpoint = Checkpoint(folder_.path()), .names = {"writer"}, .engine = kSmall},
        {.checkpoint = Checkpoint(fixtures / "embedding/bert"), .names = {"reader"}}};
    service_.emplace(sources, open_device("cpu", {.threads = 1}), ServiceOptions(), metrics_);
  }

  const ServedModel& writer() const { return service_->find(Task::generate, std::nullopt); }
  const ServedModel& reader() const { return service_->find(Task::embed, std::nullopt); }

  /// Returns whether the heap failed. That can only happen from the start of `ask` to the end of its answer.
  static bool answer(const Ask& ask, Answer& answer, std::int64_t succeeding = -1) {
    std::binary_semaphore woken(0);
    const auto exchange = std::make_shared<Exchange>(HttpLimits().unsent_bytes, [&] { woken.release(); });
    std::optional<Responder> client(exchange);
    const bool has_failed = test::fail_one_allocation(succeeding, [&] {
      try {
        ask(*client, answer.result);
      } catch (const std::bad_alloc& error) {
        client->fail(error);
      }
      client.reset();
      woken.acquire();
    });
    answer.output = exchange->take();
    return has_failed;
  }

  double metric(std::string_view name, const ServedModel& model) {
    return metrics_.gauge(name, "", {{"model", model.name()}}).value();
  }

  /// Whichever allocation fails, the client gets its result or an error, nothing stays held, and the next is served.
  void expect_survival(const ServedModel& model, const Ask& ask) {
    Answer expected;
    answer(ask, expected);
    ASSERT_FALSE(expected.result.empty());
    int refusals = 0;
    for (std::int64_t succeeding = 0;; ++succeeding) {
      Answer first;
      if (!answer(ask, first, succeeding)) break;
      if (first.output.head.value().status == 200) {
        ASSERT_EQ(first.result, expected.result) << "allocation " << succeeding;
      } else {
        ASSERT_EQ(first.output.head->status, 503) << first.output.head->body;
        ++refusals;
      }
      Answer next;
      answer(ask, next);
      ASSERT_EQ(next.result, expected.result) << "allocation " << succeeding;
      ASSERT_EQ(metric("treadle_requests_held", model), 0) << "allocation " << succeeding;
      ASSERT_EQ(metric("treadle_pages_held", model), 0) << "allocation " << succeeding;
    }
    EXPECT_GT(refusals, 20);
  }

  test::ScratchFolder folder_;
  Metrics metrics_;
  std::optional<Service> service_;
};

TEST_F(Served, GeneratingSurvivesAnyFailedAllocation) {
  // Four replies for two seats, and a prompt that is longer than a page and invites guesses.
  std::vector<TokenId> repeating(35);
  for (std::size_t index = 0; index < repeating.size(); ++index) repeating[index] = static_cast<TokenId>(5 + index % 3);
  const std::vector<GenerationRequest> prompts{{.prompt = repeating, .max_tokens = 3, .sampling = {.seed = 1}},
                                               {.prompt = {9, 8}, .max_tokens = 3, .sampling = {.seed = 1}}};
  expect_survival(writer(), [&](const Responder& client, std::vector<float>& result) {
    const auto take = [client, &result, replies = std::array<float, 4>(), left = 2](std::size_t prompt,
                                                                                    const BatchEvent& event) mutable {
      float& reply = replies.at(2 * prompt + event.choice);
      for (const TokenReport& token : event.tokens) reply = 100 * reply + static_cast<float>(token.token.id);
      if (!event.is_last || --left > 0) return true;
      result.assign(replies.begin(), replies.end());
      client.send({});
      return true;
    };
    service_->generate(writer(), prompts, 2, client, take);
  });
}

TEST_F(Served, EmbeddingSurvivesAnyFailedAllocation) {
  expect_survival(reader(), [&](const Responder& client, std::vector<float>& result) {
    const auto take = [client, &result](const std::vector<std::vector<float>>& vectors) {
      for (const std::vector<float>& vector : vectors) result.insert(result.end(), vector.begin(), vector.end());
      client.send({});
    };
    service_->embed(reader(), {{.tokens = {2, 5, 6, 3}}, {.tokens = {2, 7, 3}}}, client, take);
  });
}

TEST_F(Served, NoRepliesOrTooManyAreRefused) {
  const Responder client(std::make_shared<Exchange>(1, [] {}));
  for (const std::int64_t count : {std::int64_t{0}, kMaxInputs + 1}) {
    const std::vector<GenerationRequest> prompts(count, {.prompt = {1}});
    EXPECT_TRUE(throws<LimitError>([&] { service_->generate(writer(), prompts, 1, client, {}); }, {"1 to 2048"}));
  }
  client.finish();
}

}  // namespace
}  // namespace treadle::server
