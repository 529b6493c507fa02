#include "train/dataset.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <ctime>
#include <string>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "base/text_lines.h"
#include "engine/generation_defaults.h"
#include "engine/model_text.h"
#include "train/schedule.h"

namespace treadle::train {
namespace {

JsonValue parse_line(const std::string& line, const TextLines& lines) {
  const std::string place = fmt::format("{}: line {}", lines.name(), lines.number());
  try {
    return JsonValue::parse(line, place);
  } catch (const FormatError&) {
    // The parser counts lines itself, so it is shown this one at its place in the file.
    parse_json(std::string(lines.number() - 1, '\n') + line, lines.name());
    throw;
  }
}

/// All of a text is learned, and so is that it ends.
Example text_passages(const std::string& text, const TextForm& form) {
  if (text.empty()) return {};
  Passage passage{form.tokenizer.encode(text, {.parse_special = form.parse_special})};
  const std::optional<TokenId> end = form.tokenizer.named("eos_token");
  if (end && !passage.tokens.empty() && passage.tokens.back() != *end) passage.tokens.push_back(*end);
  for (std::size_t index = 0; index < passage.tokens.size(); ++index) passage.learned.push_back(index > 0);
  return {std::move(passage)};
}

Example passages_of(const JsonValue& line, const TextForm& form, std::int64_t longest) {
  if (!line.is_object() || line.contains("text") == line.contains("messages")) {
    fail<FormatError>(R"({} must be an object with either "text" or "messages")", line.source());
  }
  return line.contains("text") ? text_passages(line.get<std::string>("text"), form)
                               : chat_passages(line, form, longest);
}

TextForm text_form(const Checkpoint& checkpoint, bool parse_special, std::time_t local_time) {
  const ModelText text(checkpoint);
  TextForm form{.tokenizer = text.tokenizer(), .chat_template = text.find_template(), .parse_special = parse_special};
  form.defaults = chat_defaults(form.tokenizer);
  ::gmtime_r(&local_time, &form.defaults.now.emplace());
  form.end_tokens = read_generation_defaults(checkpoint, form.tokenizer).end_tokens;
  return form;
}

}  // namespace

std::int64_t local_time_now() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  return ::timegm(::localtime_r(&now, &local));
}

DataReader::DataReader(const Checkpoint& checkpoint, std::optional<std::int64_t> longest, const ReadOptions& options,
                       std::int64_t local_time)
    : form_(text_form(checkpoint, options.parse_special, local_time)),
      longest_(longest.value_or(checkpoint.config().context)),
      truncate_(options.truncate),
      vocabulary_(checkpoint.config().vocabulary) {
  if (const std::int64_t context = checkpoint.config().context; longest_ > context) {
    fail<LimitError>("this model takes {} tokens, so the limit cannot be {}", context, longest_);
  }
}

/// Cuts each passage after the last token that is learned within the limit. True if that lost any such token.
bool DataReader::fit(Example& example, const std::string& place) const {
  bool is_cut = false;
  for (Passage& passage : example) {
    std::int64_t size = std::ssize(passage.tokens);
    if (size > longest_ && !truncate_) {
      fail<LimitError>("{} reaches {} tokens, but the limit is {}. Shorten it, or give --truncate", place, size,
                       longest_);
    }
    is_cut = is_cut || size > longest_;
    size = std::min(size, longest_);
    while (size > 0 && !passage.learned[size - 1]) --size;
    passage.tokens.resize(size);
    passage.learned.resize(size);
    if (size > 0 && std::ranges::max(passage.tokens) >= vocabulary_) {
      fail<IndexError>("{} has the token {}, but the model has only {}", place, std::ranges::max(passage.tokens),
                       vocabulary_);
    }
  }
  std::erase_if(example, [](const Passage& passage) { return passage.tokens.empty(); });
  if (example.empty()) {
    fail<ValueError>("{} has nothing to learn: no text and no reply of the assistant{}", place,
                     is_cut ? fmt::format(" within {} tokens", longest_) : "");
  }
  return is_cut;
}

std::vector<Example> DataReader::read(const std::filesystem::path& path, const ProgressCallback& on_progress,
                                      DataLines* kept) const {
  std::vector<Example> examples;
  std::int64_t cut = 0;
  TextLines lines(path);
  while (const std::optional<std::string> text = lines.next()) {
    if (text->find_first_not_of(" \t") == std::string::npos) continue;
    const JsonValue line = parse_line(*text, lines);
    cut += fit(examples.emplace_back(passages_of(line, form_, longest_)), line.source()) ? 1 : 0;
    if (kept != nullptr) kept->push_back({*text, line.source()});
    on_progress(lines.progress("reading"));
  }
  on_progress(lines.progress("reading"));
  if (examples.empty()) fail<ValueError>("{} has no examples", lines.name());
  if (cut > 0) log(LogLevel::warning, "{} of the examples in {} are cut to {} tokens", cut, lines.name(), longest_);
  return examples;
}

std::vector<Example> DataReader::read_again(const DataLines& lines) const {
  std::vector<Example> examples;
  for (const auto& [text, place] : lines) {
    fit(examples.emplace_back(passages_of(JsonValue::parse(text, place), form_, longest_)), place);
  }
  return examples;
}

std::vector<Example> hold_out(std::vector<Example>& examples, std::int64_t count, std::uint64_t seed) {
  // No epoch has this number.
  const std::vector<std::int64_t> ranks = shuffled(std::ssize(examples), seed, -1);
  std::vector<Example> held;
  std::vector<Example> rest;
  for (std::size_t index = 0; index < examples.size(); ++index) {
    (ranks[index] < count ? held : rest).push_back(std::move(examples[index]));
  }
  examples = std::move(rest);
  return held;
}

}  // namespace treadle::train
