// The public classes. In this namespace, Model, Task and the like name the public types.

#include <utility>

#include "api/pending_reply.h"
#include "base/fail.h"
#include "engine/pooling.h"
#include "treadle/engine.h"

namespace treadle::engine {
namespace {

Reply drain(Stream stream) {
  while (stream.next()) {
  }
  return stream.reply();
}

}  // namespace

std::string_view version() { return TREADLE_VERSION; }

class Stream::State : public api::PendingReply {
  using PendingReply::PendingReply;
};

Stream::Stream(std::unique_ptr<State> state) : state_(std::move(state)) {}
Stream::Stream(Stream&& other) noexcept = default;
Stream& Stream::operator=(Stream&& other) noexcept = default;
Stream::~Stream() = default;

std::optional<Piece> Stream::next() { return state_->next(); }

const Reply& Stream::reply() const { return state_->reply(); }

struct Model::State : api::LoadedModel {
  using LoadedModel::LoadedModel;
};

Model::Model(std::string_view name, const LoadOptions& options, const Control& control)
    : state_(std::make_shared<State>(name, options, control)) {}

const ModelInfo& Model::info() const { return state_->info(); }

Tokens Model::tokenize(std::string_view text, const TokenizeOptions& options) const {
  LocatedTokens located = state_->tokenizer().encode_with_offsets(
      text, {.add_special = options.add_special, .parse_special = options.parse_special});
  Tokens tokens{std::move(located.tokens)};
  for (const auto& [begin, end] : located.offsets) tokens.offsets.push_back({begin, end});
  return tokens;
}

std::string Model::detokenize(std::span<const Token> tokens, bool skip_special) const {
  return state_->tokenizer().decode(tokens, {.skip_special = skip_special});
}

Prompt Model::apply_template(const Chat& chat) const {
  const ApiChat rendered = api::render_chat(*state_, chat);
  return {rendered.text(), rendered.tokens(state_->tokenizer(), chat.parse_special)};
}

Reply Model::generate(std::string_view prompt, const GenerateOptions& options, const Control& control) const {
  return drain(stream(prompt, options, control));
}

Reply Model::generate(std::span<const Token> prompt, const GenerateOptions& options, const Control& control) const {
  return drain(stream(prompt, options, control));
}

Reply Model::chat(const Chat& chat, const GenerateOptions& options, const Control& control) const {
  return drain(stream_chat(chat, options, control));
}

Stream Model::stream(std::string_view prompt, const GenerateOptions& options, const Control& control) const {
  return stream(state_->tokenizer().encode(prompt), options, control);
}

Stream Model::stream(std::span<const Token> prompt, const GenerateOptions& options, const Control& control) const {
  api::Request request = api::prompt_request(*state_, {prompt.begin(), prompt.end()}, options);
  return Stream(std::make_unique<Stream::State>(state_, std::move(request), options, control));
}

Stream Model::stream_chat(const Chat& chat, const GenerateOptions& options, const Control& control) const {
  state_->require(Task::generate);
  return Stream(std::make_unique<Stream::State>(state_, api::chat_request(*state_, chat, options), options, control));
}

std::vector<std::vector<float>> Model::embed(std::span<const std::string> texts, const EmbedOptions& options,
                                             const Control& control) const {
  std::vector<std::vector<float>> vectors = state_->embedder(Task::embed).run({}, texts, options, control);
  if (options.normalize) {
    for (std::vector<float>& vector : vectors) vector = unit_rows(vector, std::ssize(vector));
  }
  return vectors;
}

std::vector<Ranked> Model::rerank(std::string_view query, std::span<const std::string> documents,
                                  const EmbedOptions& options, const Control& control) const {
  if (options.normalize) fail<ValueError>("normalize is for embeddings, and a score has no length");
  const std::vector<std::vector<float>> scores = state_->embedder(Task::rerank).run(query, documents, options, control);
  std::vector<Ranked> ranking;
  for (const std::size_t index : best_first(scores)) ranking.push_back({index, scores[index].front()});
  return ranking;
}

}  // namespace treadle::engine
