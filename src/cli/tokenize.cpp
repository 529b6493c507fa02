#include "base/fail.h"
#include "cli/command.h"
#include "cli/model_options.h"
#include "cli/output.h"
#include "cli/text_options.h"
#include "engine/model_text.h"

namespace treadle::cli {
namespace {

class TokenizeCommand final : public Command {
 public:
  void declare(Options& options) override {
    options.argument("MODEL", model_, kModelHelp);
    input_.declare(options);
    options.flag("--no-special", no_special_, "Neither add special tokens nor read them from the text");
  }

  int run() override {
    if (input_.count() != 1) fail<UsageError>("tokenize needs one of -p and -f");
    const std::string text = input_.read(LineEnds::keep);
    const Tokenizer tokenizer = ModelText(fetch_model(model_, ModelFiles::without_weights)).tokenizer();
    print("{}\n", json_array(tokenizer.encode(text, {.add_special = !no_special_, .parse_special = !no_special_})));
    return 0;
  }

 private:
  std::string model_;
  TextOptions input_;
  bool no_special_ = false;
};

}  // namespace

std::unique_ptr<Command> make_tokenize_command() { return std::make_unique<TokenizeCommand>(); }

}  // namespace treadle::cli
