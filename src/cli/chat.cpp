#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "base/text_lines.h"
#include "cli/command.h"
#include "cli/conversation.h"
#include "cli/line_editor.h"
#include "cli/model_options.h"
#include "cli/output.h"
#include "cli/reply.h"
#include "cli/reply_options.h"
#include "engine/model_text.h"

namespace treadle::cli {
namespace {

constexpr std::string_view kGreeting = "Ctrl-C stops a reply, Ctrl-D leaves, and /help tells more.";
constexpr std::string_view kHelp =
    "/undo    Take back the last message and its reply\n"
    "/forget  Drop the older half of the conversation\n"
    "/clear   Drop all of it but the system message\n"
    "/exit    Leave, as Ctrl-D does\n"
    "A line that ends with \\ goes on. The up arrow and Ctrl-R bring back earlier messages.";
constexpr std::string_view kHowToMakeRoom = "Make room with /forget or /clear, or start again with a larger --context";

/// Speaks to whoever is typing, apart from the replies.
void tell(std::string_view text) { fmt::print(stderr, "{}\n", text); }

class ChatCommand final : public Command {
 public:
  void declare(Options& options) override {
    model_.declare(options);
    options_.declare(options);
  }

  int run() override {
    options_.check();
    load(model_.devices());
    ::isatty(STDIN_FILENO) != 0 ? serve_terminal() : serve_pipe();
    return 0;
  }

 private:
  /// Loads the weights only once the template has taken a message. The files are closed on return.
  void load(const Devices& devices) {
    const Checkpoint checkpoint = model_.open();
    const ModelText model_text(checkpoint);
    const std::optional<ChatTemplate> chat = model_text.find_template();
    if (!chat) fail<ValueError>("{} has no chat template. `treadle run` can give it a plain prompt", model_.model);
    tokenizer_ = model_text.tokenizer();
    conversation_.emplace(*chat, *tokenizer_, options_.system, options_.parse_special);
    check_prompt(conversation_->prompt_for("?"), checkpoint.config().vocabulary,
                 plan_memory(checkpoint, model_.engine.memory).context);
    defaults_ = read_generation_defaults(checkpoint, tokenizer_);
    engine_.emplace(checkpoint, devices, model_.engine);
  }

  /// A message that is refused costs nothing: it is in the editor's history, and the conversation is as it was.
  void serve_terminal() {
    LineEditor editor;
    tell(kGreeting);
    for (auto entry = editor.read(); entry && entry != "/exit"; entry = editor.read()) {
      try {
        take(*entry);
      } catch (const OutputClosed&) {
        throw;
      } catch (const Error& error) {
        report_error(error.what());
      }
    }
  }

  /// A message that is refused ends the run, since those after it were written to follow it.
  void serve_pipe() {
    TextLines lines("-");
    for (auto line = lines.next(); line && line != "/exit"; line = lines.next()) {
      try {
        take(*line);
      } catch (const LimitError& error) {
        fail<LimitError>("{}: line {}: {}", lines.name(), lines.number(), error.what());
      }
    }
  }

  void take(const std::string& entry) {
    const std::int64_t count = std::ssize(conversation_->exchanges);
    if (entry == "/help") return tell(kHelp);
    if (entry == "/undo") return keep(0, std::max<std::int64_t>(count - 1, 0));
    if (entry == "/forget") return keep((count + 1) / 2, count);
    if (entry == "/clear") return keep(0, 0);
    if (entry.find_first_not_of(" \t\n") != std::string::npos) answer(entry);
  }

  /// Drops all exchanges but those in [start, stop).
  void keep(std::int64_t start, std::int64_t stop) {
    std::vector<Exchange>& exchanges = conversation_->exchanges;
    log(LogLevel::info, "{} of {} exchanges kept", stop - start, exchanges.size());
    exchanges = std::vector(exchanges.begin() + start, exchanges.begin() + stop);
  }

  void answer(const std::string& message) {
    const GenerationRequest request = options_.request(conversation_->prompt_for(message), defaults_);
    require_room(std::ssize(request.prompt));

    Reply reply(*engine_, request, tokenizer_, options_.json ? ReplyForm::json : ReplyForm::escaped, options_.speculate,
                std::move(cache_));
    while (!reply.is_finished() && !LineEditor::is_interrupted()) reply.step();
    cache_ = reply.release();
    reply.end();
    reply.log_speed(LogLevel::debug);
    if (reply.filled_context()) {
      log(LogLevel::warning, "the reply was cut off, since the context of {} tokens is full. {}",
          engine_->limits().context, kHowToMakeRoom);
    }
    // A message that was interrupted before any answer counts as taken back.
    if (reply.is_finished() || !reply.text().empty()) conversation_->exchanges.push_back({message, reply.text()});
  }

  void require_room(std::int64_t tokens) const {
    const std::int64_t context = engine_->limits().context;
    if (tokens < context) return;
    fail<LimitError>(
        "this message brings the conversation to {} tokens, which leaves no room in a context of {}. {}", tokens,
        context,
        conversation_->exchanges.empty() ? "Shorten it, or start again with a larger --context" : kHowToMakeRoom);
  }

  ModelOptions model_;
  ReplyOptions options_;

  std::optional<Tokenizer> tokenizer_;
  GenerationDefaults defaults_;
  std::optional<Conversation> conversation_;
  std::optional<Engine> engine_;
  /// The last turn's sequence. The next computes only what follows the tokens that they both begin with.
  SequenceHandle cache_;
};

}  // namespace

std::unique_ptr<Command> make_chat_command() { return std::make_unique<ChatCommand>(); }

}  // namespace treadle::cli
