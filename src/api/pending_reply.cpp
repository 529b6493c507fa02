#include "api/pending_reply.h"

#include <algorithm>
#include <random>
#include <utility>

#include "api/watch.h"

namespace treadle::api {

PendingReply::PendingReply(std::shared_ptr<LoadedModel> model, Request request, const engine::GenerateOptions& options,
                           engine::Control control)
    : model_(std::move(model)),
      control_(std::move(control)),
      on_piece_(options.on_piece),
      most_tokens_(longest_reply(request.generation, model_->batcher().limits())) {
  reply_.seed = request.generation.sampling.seed;
  reply_.prompt_tokens = std::ssize(request.generation.prompt);
  if (request.plan) parser_.emplace(request.plan, std::uint64_t{std::random_device()()} << 32U);
  ticket_.emplace(model_->batcher(), std::move(request.generation));
}

std::optional<engine::Piece> PendingReply::next() {
  if (!ticket_) return std::nullopt;
  try {
    Watch watch(control_);
    BatchEvent event = await_event(watch);
    if (event.error) std::rethrow_exception(event.error);
    engine::Piece piece = piece_of(event);
    record(piece, event.finish);
    if (on_piece_) on_piece_(piece);
    watch.rethrow_kept();
    return piece;
  } catch (...) {
    ticket_.reset();
    throw;
  }
}

BatchEvent PendingReply::await_event(Watch& watch) {
  const bool is_reading = reply_.tokens.empty();
  engine::Progress progress{engine::Stage::reply, std::ssize(reply_.tokens), most_tokens_};
  if (is_reading) progress = {engine::Stage::prompt, 0, reply_.prompt_tokens};
  while (true) {
    watch.report(progress);
    SharedBatcher::News news = ticket_->poll();
    if (is_reading) progress.done = std::max(progress.done, news.event ? progress.total : news.read);
    if (!news.event) continue;
    if (is_reading && !news.event->error) watch.report(progress);
    return *std::move(news.event);
  }
}

engine::Piece PendingReply::piece_of(BatchEvent& event) {
  engine::Piece piece;
  for (const TokenReport& report : event.tokens) {
    auto& likeliest = piece.tokens.emplace_back(engine::ChosenToken{report.token.id, report.token.logprob}).likeliest;
    for (const ReportedToken& other : report.likeliest) likeliest.push_back({other.id, other.logprob});
  }
  ReplyDelta delta = parser_ ? parser_->push(event.text) : ReplyDelta{.content = std::move(event.text)};
  if (parser_ && event.finish) delta.append(parser_->finish());
  piece.text = std::move(delta.content);
  piece.reasoning = std::move(delta.reasoning);
  for (const ToolCall& call : delta.calls) piece.tool_calls.push_back({call.id, call.name, call.arguments});
  return piece;
}

void PendingReply::record(const engine::Piece& piece, const std::optional<Finish>& finish) {
  reply_.text += piece.text;
  reply_.reasoning += piece.reasoning;
  reply_.tool_calls.insert(reply_.tool_calls.end(), piece.tool_calls.begin(), piece.tool_calls.end());
  reply_.tokens.insert(reply_.tokens.end(), piece.tokens.begin(), piece.tokens.end());
  if (!finish) return;
  using enum engine::FinishReason;
  reply_.finish_reason = finish->reason == FinishReason::length ? length
                         : reply_.tool_calls.empty()            ? stop
                                                                : tool_calls;
  reply_.cached_tokens = finish->cached_tokens;
  ticket_.reset();
}

}  // namespace treadle::api
