#ifndef TREADLE_C_H
#define TREADLE_C_H

// Running a language model from C11, or from any language that calls C: link with treadle::engine.
// docs/getting-started-c.md has examples, and treadle/engine.h says more of what each call and option means.
//
// A function that can fail returns a status, and treadle_error_message() then says why. The next call works. Any number
// of threads may use one model at once. Text is UTF-8 that ends in a null byte; where there is a length, it may hold
// null bytes, and an argument need not end in one.
//
// Fill a struct of options with its `_init` function, then set what you need. A null pointer takes every default.
// Arguments are only borrowed for the call. A result is yours, to be given to treadle_free(), and is null on failure.
// Structs may gain members at their ends, but for those that stand in arrays, which never change.

// NOLINTBEGIN(modernize-*,readability-identifier-naming)
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// More may be added, so treat any that you do not know as a failure.
typedef enum treadle_status {
  TREADLE_OK = 0,
  TREADLE_CANCELLED = 1,
  TREADLE_ERROR_VALUE = 2,        ///< a null pointer, or an argument that makes no sense
  TREADLE_ERROR_INDEX = 3,        ///< a token id out of range
  TREADLE_ERROR_LIMIT = 4,        ///< input past a limit, such as the context
  TREADLE_ERROR_UNSUPPORTED = 5,  ///< valid input that treadle, or this model, cannot serve
  TREADLE_ERROR_DEVICE = 6,
  TREADLE_ERROR_MEMORY = 7,
  TREADLE_ERROR_FILE = 8,
  TREADLE_ERROR_FORMAT = 9,  ///< a damaged file, bad JSON, or text that is not UTF-8
  TREADLE_ERROR_NETWORK = 10,
  TREADLE_ERROR_OTHER = 11,
} treadle_status;

/// Of the library that is running, such as "1.2.3".
const char* treadle_version(void);

/// Why this thread's last failed call failed. It is never null, and lasts until another fails on this thread.
const char* treadle_error_message(void);

/// Frees a result, with all that it points to. Null is allowed, as in the other two functions that free.
void treadle_free(const void* result);

// ---- Logs, progress and cancellation ----

typedef enum treadle_log_level { TREADLE_LOG_DEBUG, TREADLE_LOG_INFO, TREADLE_LOG_WARNING } treadle_log_level;

/// Runs on any thread, but never on two at once, and must not call treadle.
typedef void (*treadle_log_callback)(void* user, treadle_log_level level, const char* message);

/// Sends the lines of `least` and above to `callback`; nothing is printed from then on. Null restores standard error.
treadle_status treadle_set_log_callback(treadle_log_callback callback, void* user, treadle_log_level least);

/// A flag that stops every call that is given it, until it is reset.
typedef struct treadle_cancellation treadle_cancellation;

/// Null if there is no memory.
treadle_cancellation* treadle_cancellation_new(void);
void treadle_cancellation_free(treadle_cancellation* cancellation);

/// Any thread, callback or signal handler may call these two.
void treadle_cancel(treadle_cancellation* cancellation);
void treadle_cancellation_reset(treadle_cancellation* cancellation);

typedef enum treadle_stage {
  TREADLE_STAGE_DOWNLOAD,  ///< counts bytes of one file
  TREADLE_STAGE_LOAD,      ///< bytes of weights
  TREADLE_STAGE_PROMPT,    ///< tokens of the prompt
  TREADLE_STAGE_REPLY,     ///< tokens written, of the most that there may be
  TREADLE_STAGE_TEXTS,     ///< texts embedded or ranked
} treadle_stage;

/// It lasts until the callback returns.
typedef struct treadle_progress {
  treadle_stage stage;
  int64_t done;
  int64_t total;     ///< 0 if it is not known
  const char* name;  ///< what is being downloaded, or ""
} treadle_progress;

/// How a long call is watched and stopped. Its callbacks run on the caller's thread, and may use the model. One that
/// returns false ends the call with TREADLE_CANCELLED.
typedef struct treadle_control {
  size_t size;
  const treadle_cancellation* cancellation;
  bool (*on_progress)(void* user, const treadle_progress* progress);
  void* user;
} treadle_control;

// ---- Models ----

typedef struct treadle_model treadle_model;

typedef enum treadle_task {
  TREADLE_TASK_AUTOMATIC,  ///< what the model's files say that it is for
  TREADLE_TASK_GENERATE,
  TREADLE_TASK_EMBED,
  TREADLE_TASK_RERANK,
  TREADLE_TASK_TOKENIZE,  ///< only what every task can do, with no weights
} treadle_task;

/// 0 and null take the default.
typedef struct treadle_load_options {
  size_t size;
  treadle_task task;
  int32_t threads;
  const char* device;   ///< such as "cpu", or "cuda:0,cuda:1" to split the layers
  const double* split;  ///< each device's share of the layers
  size_t split_count;
  const char* isa;
  const char* quantize;  ///< a type such as "q8_0", to which the weights are converted
  const char* kv_type;
  int64_t context;
  int64_t chunk;     ///< the most tokens in one step
  const char* lora;  ///< an adapter in PEFT's format
  int64_t parallel;  ///< how many replies are computed at once
  int64_t cache_tokens;
  const char* pooling;  ///< "mean", "cls" or "last", in place of an embedder's own
} treadle_load_options;

/// `name` is a GGUF file, a Hugging Face folder, `owner/name` or `owner/name:FILE.gguf`.
treadle_status treadle_model_load(const char* name, const treadle_load_options* options, const treadle_control* control,
                                  treadle_model** model);

/// No call may be using it. Its results stay good.
void treadle_model_free(treadle_model* model);

/// What does not apply to the task is 0.
typedef struct treadle_model_info {
  treadle_task task;
  const char* path;
  const char* architecture;
  int64_t parameters;
  int64_t vocabulary;
  int64_t context;
  int64_t dimensions;  ///< of an embedding
  bool has_chat_template;
} treadle_model_info;

/// It belongs to the model, and lasts as long. Null for null.
const treadle_model_info* treadle_model_get_info(const treadle_model* model);

// ---- Text ----

typedef int32_t treadle_token;

/// The bytes [begin, end) of a text. A token that the tokenizer added has {0, 0}.
typedef struct treadle_offsets {
  size_t begin;
  size_t end;
} treadle_offsets;

/// A text with its tokens.
typedef struct treadle_text {
  const char* text;
  size_t length;
  const treadle_token* tokens;
  size_t token_count;
  const treadle_offsets* offsets;  ///< one for each token, from treadle_tokenize() alone
} treadle_text;

/// Flags, to be joined with `|`.
enum {
  TREADLE_ADD_SPECIAL = 1,    ///< tokenize: put the tokenizer's own tokens around the text
  TREADLE_PARSE_SPECIAL = 2,  ///< tokenize: read the spelling of a special token as that token
  TREADLE_SKIP_SPECIAL = 4,   ///< detokenize: leave special tokens out
};

treadle_status treadle_tokenize(const treadle_model* model, const char* text, size_t length, uint32_t flags,
                                const treadle_text** result);
treadle_status treadle_detokenize(const treadle_model* model, const treadle_token* tokens, size_t count, uint32_t flags,
                                  const treadle_text** result);

typedef struct treadle_message {
  const char* role;
  const char* content;
} treadle_message;

/// A conversation so far. Whatever it holds stays text, even if it quotes one of the model's markers.
typedef struct treadle_conversation {
  size_t size;
  const treadle_message* messages;
  size_t message_count;
  const char* tools;   ///< a JSON array of tools in OpenAI's form
  const char* json;    ///< more fields of a chat request, such as `tool_choice`, or `messages` that hold calls
  bool parse_special;  ///< read special tokens from the messages after all
} treadle_conversation;

/// The prompt, and the tokens that treadle_chat() would give the model.
treadle_status treadle_apply_template(const treadle_model* model, const treadle_conversation* conversation,
                                      const treadle_text** result);

// ---- Generating ----

typedef struct treadle_scored_token {
  treadle_token id;
  float logprob;
} treadle_scored_token;

typedef struct treadle_tool_call {
  const char* id;
  const char* name;
  const char* arguments;  ///< a JSON object
} treadle_tool_call;

typedef enum treadle_finish_reason {
  TREADLE_FINISH_NONE,  ///< in a piece
  TREADLE_FINISH_STOP,
  TREADLE_FINISH_LENGTH,
  TREADLE_FINISH_TOOL_CALLS,
} treadle_finish_reason;

/// A reply, or the piece of one that a step adds. In a piece, the members from `finish_reason` on are 0.
typedef struct treadle_reply {
  const char* text;
  size_t length;
  const char* reasoning;  ///< this and the calls are told apart from the text only in a chat
  size_t reasoning_length;
  const treadle_tool_call* tool_calls;
  size_t tool_call_count;
  const treadle_scored_token* tokens;  ///< their log-probabilities are 0 unless `logprobs` was set
  size_t token_count;
  const treadle_scored_token* likeliest;  ///< a row for each token, best first
  size_t likeliest_per_token;
  treadle_finish_reason finish_reason;
  uint64_t seed;
  int64_t prompt_tokens;
  int64_t cached_tokens;
} treadle_reply;

/// They start as -1 or NaN, which leave an option unset: no limit, the model's own sampling, and a random seed.
typedef struct treadle_generate_options {
  size_t size;
  int64_t max_tokens;
  int64_t top_k;
  int64_t seed;
  float temperature;
  float top_p;
  float min_p;
  float repetition_penalty;
  float frequency_penalty;
  float presence_penalty;
  const char* const* stops;
  size_t stop_count;
  bool ignore_eos;
  const char* json_schema;
  int64_t logprobs;  ///< records each token's log-probability, and this many of the likeliest in its place
  /// Gets each piece as it comes, which lasts until it returns. The rules are those of treadle_control.
  bool (*on_piece)(void* user, const treadle_reply* piece);
  void* user;
} treadle_generate_options;

/// In these three, `result` may be null, for a caller that needs only the pieces.
treadle_status treadle_generate(const treadle_model* model, const char* prompt, const treadle_generate_options* options,
                                const treadle_control* control, const treadle_reply** result);
treadle_status treadle_generate_from_tokens(const treadle_model* model, const treadle_token* prompt, size_t count,
                                            const treadle_generate_options* options, const treadle_control* control,
                                            const treadle_reply** result);
treadle_status treadle_chat(const treadle_model* model, const treadle_conversation* conversation,
                            const treadle_generate_options* options, const treadle_control* control,
                            const treadle_reply** result);

// ---- Embedding and reranking ----

typedef struct treadle_embed_options {
  size_t size;
  const char* prompt;       ///< goes before each text, or before the query; null takes the model's default
  const char* prompt_name;  ///< the same with one of the model's own prompts
  bool truncate;            ///< cut a text that is too long, and do not fail
  bool normalize;           ///< give each vector a length of 1
} treadle_embed_options;

typedef struct treadle_embeddings {
  const float* values;  ///< a row for each text
  size_t count;
  size_t dimensions;
} treadle_embeddings;

treadle_status treadle_embed(const treadle_model* model, const char* const* texts, size_t count,
                             const treadle_embed_options* options, const treadle_control* control,
                             const treadle_embeddings** result);

typedef struct treadle_ranked {
  size_t index;  ///< among the documents
  float score;
} treadle_ranked;

typedef struct treadle_ranking {
  const treadle_ranked* documents;  ///< best first
  size_t count;
} treadle_ranking;

treadle_status treadle_rerank(const treadle_model* model, const char* query, const char* const* documents, size_t count,
                              const treadle_embed_options* options, const treadle_control* control,
                              const treadle_ranking** result);

// ---- Defaults ----

/// Each fills a struct. Pass its `sizeof`, which tells a later library which members you have.
void treadle_control_init(treadle_control* control, size_t size);
void treadle_load_options_init(treadle_load_options* options, size_t size);
void treadle_conversation_init(treadle_conversation* conversation, size_t size);
void treadle_generate_options_init(treadle_generate_options* options, size_t size);
void treadle_embed_options_init(treadle_embed_options* options, size_t size);

// NOLINTEND(modernize-*,readability-identifier-naming)

#ifdef __cplusplus
}
#endif

#endif
