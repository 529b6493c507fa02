#include "base/fail.h"
#include "base/files.h"
#include "cli/command.h"
#include "cli/model_options.h"
#include "cli/output.h"
#include "engine/model_text.h"
#include "io/json.h"

namespace treadle::cli {
namespace {

class TemplateCommand final : public Command {
 public:
  void declare(Options& options) override {
    options.text("MODEL", "TEXT", model_, kModelHelp);
    options.text("--template", "FILE", template_file_, "A Jinja template, in place of a model's");
    options.text("-f,--file", "FILE", request_file_, "The template's variables as JSON, or - for standard input")
        .required = true;
  }

  int run() override {
    if (model_.has_value() == template_file_.has_value())
      fail<UsageError>("template needs one of MODEL and --template");
    const JsonValue request = JsonValue::read(request_file_);
    if (!request.is_object()) request.fail_expecting("an object of the template's variables");
    write_output((model_ ? render_model(request.json()) : render_file(request.json())).text);
    return 0;
  }

 private:
  MarkedText render_file(const Json& request) const {
    return ChatTemplate(read_text_file(*template_file_, LineEnds::normalize), display_name(*template_file_))
        .render(request);
  }

  MarkedText render_model(const Json& request) const {
    const ModelText model(fetch_model(*model_, ModelFiles::without_weights));
    const std::optional<ChatTemplate> chat = model.find_template();
    if (!chat) fail<FileError>("{} has no chat template. Name one with --template", *model_);
    const std::optional<Tokenizer> tokenizer = model.tokenizer_if_usable();
    return chat->render(request, tokenizer ? chat_defaults(*tokenizer) : ChatDefaults());
  }

  std::optional<std::string> model_;
  std::optional<std::string> template_file_;
  std::string request_file_;
};

}  // namespace

std::unique_ptr<Command> make_template_command() { return std::make_unique<TemplateCommand>(); }

}  // namespace treadle::cli
