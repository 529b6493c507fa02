// chat_c MODEL MESSAGE: prints a model's answer as it comes. Ctrl-C stops the download, the load or the answer.

#include <signal.h>
#include <stdio.h>
#include <treadle/c.h>

static treadle_cancellation* interrupted;

static void on_interrupt(int number) {
  (void)number;
  treadle_cancel(interrupted);  // NOLINT(bugprone-signal-handler): it only sets an atomic flag.
}

static bool print_piece(void* out, const treadle_reply* piece) {
  fwrite(piece->text, 1, piece->length, out);
  return fflush(out) == 0;
}

static treadle_status answer(const treadle_model* model, const char* text, const treadle_control* control) {
  const treadle_message message = {"user", text};
  treadle_conversation conversation;
  treadle_conversation_init(&conversation, sizeof conversation);
  conversation.messages = &message;
  conversation.message_count = 1;

  treadle_generate_options options;
  treadle_generate_options_init(&options, sizeof options);
  options.max_tokens = 200;
  options.on_piece = print_piece;
  options.user = stdout;

  const treadle_reply* reply;
  const treadle_status status = treadle_chat(model, &conversation, &options, control, &reply);
  if (status == TREADLE_OK) printf("\n(%zu tokens)\n", reply->token_count);
  treadle_free(reply);
  return status;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("usage: chat_c MODEL MESSAGE\n", stderr);
    return 2;
  }
  treadle_control control;
  treadle_control_init(&control, sizeof control);
  control.cancellation = interrupted = treadle_cancellation_new();
  signal(SIGINT, on_interrupt);

  treadle_model* model;
  treadle_status status = treadle_model_load(argv[1], NULL, &control, &model);
  if (status == TREADLE_OK) status = answer(model, argv[2], &control);
  if (status != TREADLE_OK) fprintf(stderr, "%s\n", treadle_error_message());

  signal(SIGINT, SIG_DFL);
  treadle_cancellation_free(interrupted);
  treadle_model_free(model);
  return status == TREADLE_OK ? 0 : 1;
}
