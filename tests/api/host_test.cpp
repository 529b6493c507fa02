// What the library must leave alone in the program that hosts it, and must not take from it.

#include <spdlog/spdlog.h>

#include <clocale>
#include <csignal>
#include <cstdlib>
#include <locale>

#include "api/small_models.h"

namespace treadle::test {
namespace {

/// Reads and writes numbers, letters and dates in every layer, and spells the results in a way that no locale changes.
std::vector<std::string> tour() {
  const CapturedLog log;
  std::vector<std::string> results;
  const auto add_bits = [&](const std::vector<float>& values) {
    results.emplace_back(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
  };
  const auto add_error = [&](const std::function<void()>& action) {
    try {
      action();
      ADD_FAILURE() << "nothing was thrown";
    } catch (const Error& error) {
      results.emplace_back(error.what());
    }
  };

  // Its config.json has fractions.
  const Model model(chat_model(), {.threads = 1, .quantize = "F16", .context = 2000});
  add_bits(logprobs_of(model.generate("once", sampled(5))));
  results.push_back(model.generate("a", {.json_schema = R"({"const": 1234.5})"}).text);
  add_bits(Model(embedder(), {.threads = 1}).embed(std::vector<std::string>{"IS IT Ä LOOM"}).at(0));

  const ScratchFolder folder;
  write_chat_model(folder,
                   "{{ x }} {{ x | tojson }} {{ '%.2f' % x }} {{ '{:.3f}'.format(x) }} {{ '2.5' | float + 1 }} "
                   "{{ 'quit' | upper }} {{ 'QUIT' | lower }} {{ strftime_now('%B') in months }}");
  const Chat chat{.messages = {{"user", "hi"}}, .json = R"({"chat_template_kwargs": {"x": 1234.5, "months":
                      "January February March April May June July August September October November December"}})"};
  results.push_back(Model(folder.path().native(), {.task = Task::tokenize}).apply_template(chat).text);

  add_error([&] { model.generate("a", {.top_p = 1.5}); });
  add_error([] { Model(chat_model(), {.quantize = "IQ1_S"}); });
  add_error([] { Model(std::string(5000, 'a')); });
  results.insert(results.end(), log.lines.begin(), log.lines.end());
  return results;
}

struct Locale {
  std::string name;
  std::string charset;
  std::string point;
};

void PrintTo(const Locale& locale, std::ostream* out) { *out << locale.name; }

class HostLocale : public testing::TestWithParam<Locale> {};

// Turkish pairs "i" with another capital, and Pashto's decimal point has two bytes.
INSTANTIATE_TEST_SUITE_P(Api, HostLocale,
                         testing::Values(Locale{"de_DE", "ISO-8859-1", ","}, Locale{"tr_TR", "ISO-8859-9", ","},
                                         Locale{"ps_AF", "UTF-8", "\u066B"}),
                         [](const auto& each) { return each.param.name; });

TEST_P(HostLocale, ChangesNothing) {
  const auto& [name, charset, point] = GetParam();
  const ScratchFolder folder;
  const std::string command = "localedef -i " + name + " -f " + charset + " '" + (folder / name).native() + "'";
  ASSERT_EQ(std::system(command.c_str()), 0) << command << " needs the package locales";  // NOLINT(*-command-processor)
  const std::vector<std::string> expected = tour();
  ASSERT_EQ(expected.at(1), "1234.5");
  ASSERT_EQ(expected.at(3), "1234.5 1234.5 1234.50 1234.500 3.5 QUIT quit True");

  ::setenv("LOCPATH", folder.path().c_str(), 1);
  // This sets the locale of C as well.
  const std::locale before = std::locale::global(std::locale(name));
  ::unsetenv("LOCPATH");
  EXPECT_EQ(std::localeconv()->decimal_point, point);
  std::vector<std::string> results;
  EXPECT_NO_THROW(results = tour());
  std::locale::global(before);
  EXPECT_EQ(results, expected);
}

TEST(Host, KeepsItsSignalsItsOutputAndItsLogger) {
  // In a new process, since a library would set such things up only once.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto is_undisturbed = [] {
    const auto handlers = [] {
      std::vector<void (*)(int)> all;
      for (int number = 1; number < 32; ++number) {
        struct sigaction action{};
        ::sigaction(number, nullptr, &action);
        all.push_back(action.sa_handler);
      }
      return all;
    };
    const auto before = handlers();
    const auto logger = spdlog::default_logger();
    std::fflush(stdout);
    ::dup2(STDERR_FILENO, STDOUT_FILENO);
    const bool has_logged = tour().size() > 7;
    const CapturedLog everything(engine::LogLevel::debug);
    Model(chat_model(), {.threads = 2}).generate("a", sampled(2));
    return has_logged && !everything.lines.empty() && handlers() == before && spdlog::default_logger() == logger &&
           spdlog::get("treadle") == nullptr;
  };
  EXPECT_EXIT(std::exit(is_undisturbed() ? 0 : 1), testing::ExitedWithCode(0), "^$");
}

TEST(Log, GoesToStandardErrorAgainWithNoCallback) {
  const auto warn = [] { Model(chat_model(), {.threads = 1, .context = 200}); };
  {
    const CapturedLog warnings(engine::LogLevel::warning);
    warn();
    Model(chat_model(), {.threads = 1}).generate("a", sampled(1));
    EXPECT_EQ(warnings.lines.size(), 1U);
  }
  testing::internal::CaptureStderr();
  warn();
  EXPECT_TRUE(testing::internal::GetCapturedStderr().starts_with("treadle: warning: "));
}

}  // namespace
}  // namespace treadle::test
