#include <unistd.h>

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/conversation.h"
#include "cli/model_options.h"
#include "cli/rank.h"
#include "cli/reply.h"
#include "cli/reply_options.h"
#include "cli/text_options.h"
#include "cluster/pipeline.h"
#include "engine/model_text.h"

namespace treadle::cli {
namespace {

/// Ids between commas. Spaces and brackets are allowed, so that what `tokenize` prints can be given as it is.
std::vector<TokenId> parse_tokens(const std::string& list) {
  std::string_view rest = list;
  const auto trim = [](std::string_view text, std::string_view edges) {
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(edges)));
    return text.substr(0, text.find_last_not_of(edges) + 1);
  };
  rest = trim(rest, "[] \t\r\n");
  std::vector<TokenId> tokens;
  while (true) {
    const std::size_t comma = rest.find(',');
    tokens.push_back(parse_number<int>(trim(rest.substr(0, comma), " \t\r\n")));
    if (comma == std::string_view::npos) return tokens;
    rest.remove_prefix(comma + 1);
  }
}

class RunCommand final : public Command {
 public:
  void declare(Options& options) override {
    model_.declare(options);
    input_.declare(options);
    options.parsed("--tokens", "1,2,3", tokens_, parse_tokens, "The prompt as token ids, taken as they are");
    options.flag("--raw", raw_, "Skip the chat template");
    options_.declare(options);
  }

  int run() override {
    check_usage();
    const Devices devices = model_.devices();
    Engine engine(prepare(), devices, model_.engine);
    answer(engine);
    return 0;
  }

  int run_split(cluster::Peers& peers) override {
    check_usage();
    const Devices devices = model_.devices_of_rank();
    if (peers.rank() > 0) {
      cluster::follow(peers, model_.open(), devices, model_.engine);
    } else {
      const std::unique_ptr<Engine> engine = lead_ranks(peers, prepare(), devices, model_.engine);
      answer(*engine);
    }
    return 0;
  }

 private:
  void answer(Engine& engine) const {
    Reply reply(engine, request_, tokenizer_, form(), options_.speculate);
    while (!reply.is_finished()) reply.step();
    reply.end();
    if (reply.filled_context()) {
      log(LogLevel::warning, "the reply was cut off, since the context of {} tokens is full", engine.limits().context);
    }
    if (!options_.json) reply.log_speed(LogLevel::info);
  }

  void check_usage() const {
    if (input_.count() + (tokens_ ? 1 : 0) != 1) fail<UsageError>("run needs one of -p, -f and --tokens");
    if (options_.system && (raw_ || tokens_)) {
      fail<UsageError>("--system needs the chat template, which --raw and --tokens skip");
    }
    options_.check();
  }

  /// Makes the request, so that the weights are loaded only once that is known to be good.
  Checkpoint prepare() {
    std::string text = input_.read(LineEnds::normalize);
    // The end of a file's last line is no part of a message, but a whole prompt often needs one.
    if (input_.file && !raw_ && text.ends_with('\n')) text.pop_back();

    Checkpoint checkpoint = model_.open();
    const ModelText model_text(checkpoint);
    tokenizer_ = tokens_ ? model_text.tokenizer_if_usable() : model_text.tokenizer();
    const std::vector<TokenId> prompt = tokens_ ? *tokens_ : encode(model_text, text);
    check_prompt(prompt, checkpoint.config().vocabulary, plan_memory(checkpoint, model_.engine.memory).context);
    request_ = options_.request(prompt, read_generation_defaults(checkpoint, tokenizer_));
    return checkpoint;
  }

  std::vector<TokenId> encode(const ModelText& model_text, const std::string& text) const {
    const std::optional<ChatTemplate> chat = raw_ ? std::nullopt : model_text.find_template();
    if (chat) return Conversation(*chat, *tokenizer_, options_.system, options_.parse_special).prompt_for(text);
    if (options_.system) fail<ValueError>("--system needs a chat template, and {} has none", model_.model);
    return tokenizer_->encode(text);
  }

  ReplyForm form() const {
    if (options_.json) return ReplyForm::json;
    return ::isatty(STDOUT_FILENO) != 0 ? ReplyForm::escaped : ReplyForm::exact;
  }

  ModelOptions model_;
  TextOptions input_;
  std::optional<std::vector<TokenId>> tokens_;
  bool raw_ = false;
  ReplyOptions options_;

  std::optional<Tokenizer> tokenizer_;
  GenerationRequest request_;
};

}  // namespace

std::unique_ptr<Command> make_run_command() { return std::make_unique<RunCommand>(); }

}  // namespace treadle::cli
