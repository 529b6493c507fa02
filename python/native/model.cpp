// The engine, beneath treadle/_model.py.

#include <fmt/core.h>
#include <nanobind/stl/string_view.h>

#include <array>
#include <chrono>
#include <optional>

#include "arguments.h"
#include "treadle/engine.h"
#include "treadle/ops/data.h"

namespace nanobind::detail {

using namespace treadle::engine;

template <>
struct type_caster<Task> : ChoiceCaster<Task> {
  static constexpr std::array kNames = {"generate", "embed", "rerank", "tokenize"};
};

template <>
struct type_caster<Stage> : ChoiceCaster<Stage> {
  static constexpr std::array kNames = {"download", "load", "prompt", "reply", "texts"};
};

template <>
struct type_caster<FinishReason> : ChoiceCaster<FinishReason> {
  static constexpr std::array kNames = {"stop", "length", "tool_calls"};
};

#define TREADLE_RESULT(Record, ...)                                       \
  template <>                                                             \
  struct type_caster<Record> : RecordCaster<Record, __VA_ARGS__> {        \
    static constexpr auto Name = const_name("treadle._results." #Record); \
  }

// NOLINTBEGIN(readability-identifier-naming)
TREADLE_RESULT(ModelInfo, &ModelInfo::task, &ModelInfo::path, &ModelInfo::architecture, &ModelInfo::parameters,
               &ModelInfo::vocabulary, &ModelInfo::context, &ModelInfo::dimensions, &ModelInfo::has_chat_template);
TREADLE_RESULT(Progress, &Progress::stage, &Progress::done, &Progress::total, &Progress::name);
TREADLE_RESULT(Prompt, &Prompt::text, &Prompt::tokens);
TREADLE_RESULT(Ranked, &Ranked::index, &Ranked::score);
TREADLE_RESULT(ToolCall, &ToolCall::id, &ToolCall::name, &ToolCall::arguments);
TREADLE_RESULT(ScoredToken, &ScoredToken::id, &ScoredToken::logprob);
TREADLE_RESULT(ChosenToken, &ChosenToken::id, &ChosenToken::logprob, &ChosenToken::likeliest);
TREADLE_RESULT(Piece, &Piece::text, &Piece::reasoning, &Piece::tool_calls, &Piece::tokens);
TREADLE_RESULT(Reply, &Reply::text, &Reply::reasoning, &Reply::tool_calls, &Reply::tokens, &Reply::finish_reason,
               &Reply::seed, &Reply::prompt_tokens, &Reply::cached_tokens);
// NOLINTEND(readability-identifier-naming)

}  // namespace nanobind::detail

namespace treadle::python {
namespace {

using namespace engine;
using namespace std::chrono_literals;
using Options = nb::typed<nb::dict, nb::str, nb::object>;
using Texts = std::vector<std::string>;

/// Takes keyword arguments out of a dictionary, which keeps their values alive. None leaves the default.
class Keywords {
 public:
  explicit Keywords(const Options& options) : options_(options), unread_(options.keys()) {}

  template <class Field>
  Keywords& read(const char* name, Field& field) {
    const nb::handle given = take(name);
    if (given && !nb::try_cast(given, field)) {
      throw TypeError(fmt::format("{} cannot be {}", name, nb::repr(given).c_str()));
    }
    return *this;
  }

  /// The last to be read. It raises what a signal's handler does, and tells `on_progress`, which the caller keeps
  /// alive.
  Control control() {
    const nb::handle listener = take("on_progress");
    if (!unread_.empty()) throw TypeError(fmt::format("there is no option {}", nb::repr(unread_[0]).c_str()));
    return {.on_progress = [listener, due = std::chrono::steady_clock::time_point()](const Progress& progress) mutable {
      // A busy thread keeps the GIL for 5 ms, which is longer than a step of a small model.
      const auto now = std::chrono::steady_clock::now();
      if (!listener && now < due) return;
      due = now + 50ms;
      const WithGil held;
      attend_to_python();
      if (listener) call(listener, nb::make_tuple(progress));
    }};
  }

 private:
  nb::handle take(const char* name) {
    const nb::handle given = PyDict_GetItemString(options_.ptr(), name);
    if (given) unread_.attr("remove")(name);
    return given && given.is_none() ? nb::handle() : given;
  }

  nb::dict options_;
  nb::list unread_;
};

void load(Model* self, const std::string& name, const Options& given) {
  LoadOptions options;
  const Control control = Keywords(given)
                              .read("task", options.task)
                              .read("threads", options.threads)
                              .read("device", options.device)
                              .read("split", options.split)
                              .read("isa", options.isa)
                              .read("quantize", options.quantize)
                              .read("kv_type", options.kv_type)
                              .read("context", options.context)
                              .read("chunk", options.chunk)
                              .read("lora", options.lora)
                              .read("parallel", options.parallel)
                              .read("cache_tokens", options.cache_tokens)
                              .read("pooling", options.pooling)
                              .control();
  const Model model = [&] {
    const WithoutGil released;
    return Model(name, options, control);
  }();
  new (self) Model(model);
}

Control read_options(const Options& given, GenerateOptions& options) {
  return Keywords(given)
      .read("max_tokens", options.max_tokens)
      .read("temperature", options.temperature)
      .read("top_k", options.top_k)
      .read("top_p", options.top_p)
      .read("min_p", options.min_p)
      .read("repetition_penalty", options.repetition_penalty)
      .read("frequency_penalty", options.frequency_penalty)
      .read("presence_penalty", options.presence_penalty)
      .read("seed", options.seed)
      .read("stop", options.stops)
      .read("ignore_eos", options.ignore_eos)
      .read("json_schema", options.json_schema)
      .read("logprobs", options.logprobs)
      .control();
}

Control read_options(const Options& given, EmbedOptions& options) {
  return Keywords(given)
      .read("prompt", options.prompt)
      .read("prompt_name", options.prompt_name)
      .read("truncate", options.truncate)
      .read("normalize", options.normalize)
      .control();
}

Stream stream(const Model& self, const std::variant<std::string, std::vector<Token>>& prompt, const Options& given) {
  GenerateOptions options;
  const Control control = read_options(given, options);
  const WithoutGil released;
  return std::visit([&](const auto& input) { return self.stream(input, options, control); }, prompt);
}

Stream stream_chat(const Model& self, const std::string& json, bool parse_special, const Options& given) {
  GenerateOptions options;
  const Control control = read_options(given, options);
  const WithoutGil released;
  return self.stream_chat({.json = json, .parse_special = parse_special}, options, control);
}

Tensor embed(const Model& self, const Texts& texts, const Options& given) {
  EmbedOptions options;
  const Control control = read_options(given, options);
  const WithoutGil released;
  std::vector<float> values;
  for (const auto& row : self.embed(texts, options, control)) values.insert(values.end(), row.begin(), row.end());
  return from_values(values, {std::ssize(texts), self.info().dimensions});
}

std::vector<Ranked> rerank(const Model& self, const std::string& query, const Texts& documents, const Options& given) {
  EmbedOptions options;
  const Control control = read_options(given, options);
  const WithoutGil released;
  return self.rerank(query, documents, options, control);
}

auto tokenize(const Model& self, const std::string& text, bool add_special, bool parse_special) {
  const WithoutGil released;
  Tokens tokens = self.tokenize(text, {add_special, parse_special});
  std::vector<std::pair<std::size_t, std::size_t>> offsets;
  for (const auto& [begin, end] : tokens.offsets) offsets.emplace_back(begin, end);
  return std::pair(std::move(tokens.ids), std::move(offsets));
}

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<Stream>(module, "_Stream")
      .def("next",
           [](Stream& self) {
             const WithoutGil released;
             return self.next();
           })
      .def("reply", &Stream::reply);
  nb::class_<Model>(module, "_Model")
      .def("__init__", load)
      .def("info", &Model::info)
      .def("tokenize", tokenize)
      .def("detokenize", [](const Model& self, const std::vector<Token>& tokens,
                            bool skip_special) { return self.detokenize(tokens, skip_special); })
      .def("apply_template",
           [](const Model& self, const std::string& json, bool parse_special) {
             const WithoutGil released;
             return self.apply_template({.json = json, .parse_special = parse_special});
           })
      .def("stream", stream)
      .def("stream_chat", stream_chat)
      .def("embed", embed)
      .def("rerank", rerank);
}

}  // namespace treadle::python
