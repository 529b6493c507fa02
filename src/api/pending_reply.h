#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "api/requests.h"
#include "text/stream/reply_parser.h"

namespace treadle::api {

/// All that stands behind an engine::Stream: it turns a request's events into pieces.
class PendingReply {
 public:
  /// Throws what Batcher::check() does.
  PendingReply(std::shared_ptr<LoadedModel> model, Request request, const engine::GenerateOptions& options,
               engine::Control control);

  std::optional<engine::Piece> next();
  const engine::Reply& reply() const { return reply_; }

 private:
  BatchEvent await_event(Watch& watch);
  engine::Piece piece_of(BatchEvent& event);
  void record(const engine::Piece& piece, const std::optional<Finish>& finish);

  std::shared_ptr<LoadedModel> model_;
  engine::Control control_;
  std::function<void(const engine::Piece&)> on_piece_;
  /// What the reply may come to.
  std::int64_t most_tokens_;
  engine::Reply reply_;
  std::optional<ReplyParser> parser_;
  /// Nothing once the reply has ended, or has been given up.
  std::optional<SharedBatcher::Ticket> ticket_;
};

}  // namespace treadle::api
