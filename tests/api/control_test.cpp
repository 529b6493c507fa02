#include <csignal>
#include <future>
#include <thread>

#include "api/small_models.h"

namespace treadle::test {
namespace {

/// A long call, which returns some numbers that tell whether it came out right.
struct LongCall {
  std::string name;
  Stage stage;
  std::function<Model()> load;
  std::function<std::vector<float>(const Model&, const Control&)> run;
};

void PrintTo(const LongCall& call, std::ostream* out) { *out << call.name; }

std::vector<LongCall> long_calls() {
  const auto writer = [] { return Model(chat_model(), {.threads = 1, .chunk = 4, .parallel = 1}); };
  const std::vector<std::string> texts(12, "the loom");
  return {
      {"load", Stage::load, writer,
       [](const Model&, const Control& control) {
         return logprobs_of(Model(chat_model(), {.threads = 1}, control).generate("a", sampled(3)));
       }},
      {"prompt", Stage::prompt, writer,
       [](const Model& model, const Control& control) {
         return logprobs_of(model.generate(std::string(30, 'a'), sampled(3), control));
       }},
      {"reply", Stage::reply, writer,
       [](const Model& model, const Control& control) {
         return logprobs_of(model.chat({{{"user", "hi"}}}, sampled(30), control));
       }},
      {"embed", Stage::texts, [] { return Model(embedder(), {.threads = 1, .chunk = 4}); },
       [=](const Model& model, const Control& control) { return model.embed(texts, {}, control).back(); }},
      {"rerank", Stage::texts, [] { return Model(reranker(), {.threads = 1, .chunk = 4}); },
       [=](const Model& model, const Control& control) {
         return std::vector{model.rerank("a", texts, {}, control).back().score};
       }},
  };
}

Cancellation cancellation;

class EachLongCall : public testing::TestWithParam<LongCall> {
 protected:
  /// Runs `stop` at the first report from the middle of the stage. No other may follow, and the next call must work.
  template <class Thrown>
  void expect_stopped_by(const std::function<void()>& stop) {
    const LongCall& call = GetParam();
    const Model model = call.load();
    int late_reports = -1;
    const auto on_progress = [&](const Progress& progress) {
      const bool is_midway = progress.stage == call.stage && progress.done > 0 && progress.done < progress.total / 2;
      if (!is_midway && late_reports < 0) return;
      if (++late_reports == 0) stop();
    };
    EXPECT_THROW(call.run(model, {&cancellation, on_progress}), Thrown);
    EXPECT_EQ(late_reports, 0);
    cancellation.reset();
    EXPECT_EQ(call.run(model, {&cancellation}), call.run(call.load(), {}));
  }
};

INSTANTIATE_TEST_SUITE_P(Api, EachLongCall, testing::ValuesIn(long_calls()),
                         [](const auto& each) { return each.param.name; });

TEST_P(EachLongCall, ReportsRisingProgressOnTheCallersThread) {
  std::vector<Progress> reports;
  const auto on_progress = [&, caller = std::this_thread::get_id()](const Progress& progress) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    if (progress.stage == GetParam().stage) reports.push_back(progress);
  };
  GetParam().run(GetParam().load(), {.on_progress = on_progress});
  ASSERT_GT(reports.size(), 5U);
  EXPECT_TRUE(std::ranges::is_sorted(reports, {}, &Progress::done));
  // The last token of a reply comes with its end.
  if (GetParam().stage == Stage::reply) return;
  EXPECT_EQ(reports.back().done, reports.back().total);
}

TEST_P(EachLongCall, IsCancelledFromAnotherThread) {
  expect_stopped_by<Cancelled>([] { std::thread([] { cancellation.cancel(); }).join(); });
}

TEST_P(EachLongCall, IsCancelledFromASignalHandler) {
  const auto before = std::signal(SIGUSR1, [](int) { cancellation.cancel(); });
  expect_stopped_by<Cancelled>([] { std::raise(SIGUSR1); });
  std::signal(SIGUSR1, before);
}

TEST_P(EachLongCall, PassesOnWhatACallbackThrows) {
  struct Foreign {};
  // NOLINTNEXTLINE(bugprone-std-exception-baseclass): a host may throw anything.
  expect_stopped_by<Foreign>([] { throw Foreign(); });
  expect_stopped_by<NetworkError>([] { throw NetworkError("the callback's own"); });
}

TEST_P(EachLongCall, IsCancelledBeforehandWithNoCallback) {
  Cancellation early;
  early.cancel();
  EXPECT_THROW(GetParam().run(GetParam().load(), {&early}), Cancelled);
}

TEST_P(EachLongCall, LetsItsCallbackUseTheModel) {
  const Model model = GetParam().load();
  const std::vector<float> expected = GetParam().run(model, {});
  int reports = 0;
  const auto on_progress = [&](const Progress&) {
    if (++reports != 3) return;
    EXPECT_EQ(GetParam().run(model, {}), expected);
  };
  EXPECT_EQ(GetParam().run(model, {.on_progress = on_progress}), expected);
  EXPECT_GT(reports, 3);
}

TEST(ReplyProgress, CountsOnlyTheRoomThatThePromptLeaves) {
  const Model model(chat_model(), {.threads = 1, .context = 32});
  std::int64_t total = 0;
  const auto on_progress = [&](const Progress& progress) { total = progress.total; };
  const Reply reply = model.generate(std::string(20, 'a'), sampled(100), {.on_progress = on_progress});
  EXPECT_EQ(total, 32 - reply.prompt_tokens);
  EXPECT_EQ(total, std::ssize(reply.tokens));
}

TEST(Cancelling, KeepsThePiecesSoFarAndFreesThePlace) {
  const Model model(chat_model(), {.threads = 1, .parallel = 1});
  Cancellation stop;
  GenerateOptions options = sampled(90);
  options.on_piece = [&](const Piece&) { stop.cancel(); };
  Stream stream = model.stream("a", options, {&stop});
  ASSERT_TRUE(stream.next());
  EXPECT_THROW(stream.next(), Cancelled);
  EXPECT_FALSE(stream.next());
  EXPECT_EQ(stream.reply().tokens.size(), 1U);
  EXPECT_FALSE(stream.reply().finish_reason);

  // There is a report for each step, so a wait for the first reply would show.
  int reports = 0;
  model.generate("a", sampled(1), {.on_progress = [&](const Progress&) { ++reports; }});
  EXPECT_EQ(reports, 2);
}

TEST(Cancelling, WorksWhileAnotherThreadsStepIsStuck) {
  const Model model(chat_model(), {.threads = 1});
  const Reply expected = Model(chat_model(), {.threads = 1}).generate("a", sampled(3));
  std::promise<void> stuck;
  std::promise<void> released;
  // The first step logs its plan.
  set_log_callback(
      [&, is_first = true](engine::LogLevel, std::string_view) mutable {
        if (!std::exchange(is_first, false)) return;
        stuck.set_value();
        released.get_future().wait();
      },
      engine::LogLevel::debug);
  std::future<Reply> other = std::async(std::launch::async, [&] { return model.generate("a", sampled(3)); });
  stuck.get_future().wait();

  Cancellation stop;
  int reports = 0;
  const auto on_progress = [&](const Progress&) {
    if (++reports == 2) stop.cancel();
  };
  EXPECT_THROW(model.generate("b", sampled(3), {&stop, on_progress}), Cancelled);
  released.set_value();
  EXPECT_EQ(logprobs_of(other.get()), logprobs_of(expected));
  set_log_callback({});
}

TEST(Callbacks, OfPiecesAndOfTheLogPassOnWhatTheyThrow) {
  const Model model(chat_model(), {.threads = 1});
  Stream bystander = model.stream("b", sampled(20));
  bystander.next();

  GenerateOptions options = sampled(20);
  options.on_piece = [](const Piece&) { throw std::out_of_range("piece"); };
  EXPECT_THROW(model.generate("a", options), std::out_of_range);

  // A longer prompt needs a new plan, which is logged in a step that the bystander shares.
  set_log_callback([](auto, auto) { throw std::domain_error("log"); }, engine::LogLevel::debug);
  EXPECT_THROW(model.generate(std::string(40, 'a'), sampled(1)), std::domain_error);
  EXPECT_THROW(Model(chat_model(), {.threads = 1, .context = 200}), std::domain_error);
  set_log_callback({});

  while (bystander.next()) {
  }
  EXPECT_EQ(logprobs_of(bystander.reply()), logprobs_of(model.generate("b", sampled(20))));
}

}  // namespace
}  // namespace treadle::test
