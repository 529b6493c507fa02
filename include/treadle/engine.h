#pragma once

// Running a language model: link with treadle::engine. docs/getting-started-cpp.md has examples.
//
// All text is UTF-8, and any other is a FormatError. All that is thrown derives from treadle::Error, but for
// std::bad_alloc and what a callback throws, and the next call works. Structs gain members only at their ends, so set
// them by name.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "treadle/engine/control.h"
#include "treadle/engine/reply.h"
#include "treadle/error.h"

namespace treadle::engine {

/// Of the library that is running, such as "1.2.3".
std::string_view version();

/// What a model is loaded for. Each can also tokenize and apply its template.
enum class Task : std::uint8_t {
  generate,
  embed,
  rerank,
  tokenize,  ///< nothing more, so no weights are loaded, nor fetched unless they are in a GGUF file
};

/// Most are the command line's options of the same names. 0 and an empty text take the default.
struct LoadOptions {
  /// Nothing takes what the model's files say that it is for.
  std::optional<Task> task;
  int threads = 0;
  /// Such as "cpu", or "cuda:0,cuda:1" to split the layers.
  std::string device;
  /// Each device's share of the layers.
  std::vector<double> split;
  std::string isa;
  /// A type such as "q8_0", to which the weights are converted.
  std::string quantize;
  std::string kv_type;
  std::int64_t context = 0;
  /// The most tokens in one step. A call is cancelled between steps, so a smaller one stops a long prompt sooner.
  std::int64_t chunk = 0;
  /// A LoRA adapter in PEFT's format: a folder, or `owner/name`.
  std::string lora;
  /// How many replies are computed at once, by default 4. More wait their turn.
  std::int64_t parallel = 0;
  /// The tokens of the cache that they share.
  std::int64_t cache_tokens = 0;
  /// "mean", "cls" or "last", in place of an embedder's own.
  std::string pooling;
};

/// What does not apply to the task is 0.
struct ModelInfo {
  Task task = Task::generate;
  /// The local file or folder.
  std::string path;
  /// As GGUF names it, such as "llama".
  std::string architecture;
  std::int64_t parameters = 0;
  std::int64_t vocabulary = 0;
  /// The longest sequence or text, in tokens, as it was loaded.
  std::int64_t context = 0;
  /// Of an embedding.
  std::int64_t dimensions = 0;
  bool has_chat_template = false;
};

struct TokenizeOptions {
  /// Puts the tokenizer's own tokens around the text, such as the start token.
  bool add_special = true;
  /// Reads the spelling of a special token as that token, and not as text.
  bool parse_special = true;
};

/// The bytes [begin, end) of a text, which are whole characters: tokens that share one each have all of it. A token
/// that the tokenizer added has {0, 0}.
struct Offsets {
  std::size_t begin = 0;
  std::size_t end = 0;

  bool operator==(const Offsets&) const = default;
};

struct Tokens {
  std::vector<Token> ids;
  /// One for each.
  std::vector<Offsets> offsets;
};

/// A chat through the model's template.
struct Prompt {
  std::string text;
  /// What chat() gives the model. Tokenizing `text` is not the same, as that reads quoted markers as markers.
  std::vector<Token> tokens;
};

struct EmbedOptions {
  /// Goes before each text, or before the query. Nothing takes the model's default.
  std::optional<std::string> prompt;
  /// The same with one of the model's own prompts, such as "query".
  std::string prompt_name;
  /// Cuts a text that is too long, with a warning in the log. Otherwise that is a LimitError.
  bool truncate = false;
  /// Gives each vector a length of 1, even if the model does not. rerank() refuses it.
  bool normalize = false;
};

struct Ranked {
  /// Among the documents.
  std::size_t index = 0;
  float score = 0;
};

/// A loaded model. Copies share it, and any number of threads may use it at once: their replies share its steps, and on
/// the CPU each gets the bits that it would get alone. The work is done on the callers' threads and the process's one
/// pool. A call that the model was not loaded for is an UnsupportedError.
class Model {
 public:
  /// `name` is a GGUF file, a Hugging Face folder, `owner/name` or `owner/name:FILE.gguf`. What the cache lacks is
  /// downloaded.
  explicit Model(std::string_view name, const LoadOptions& options = {}, const Control& control = {});

  const ModelInfo& info() const;

  Tokens tokenize(std::string_view text, const TokenizeOptions& options = {}) const;
  /// Bytes that form no character become U+FFFD. Throws IndexError for an id outside the vocabulary.
  std::string detokenize(std::span<const Token> tokens, bool skip_special = false) const;

  /// Throws UnsupportedError if the model has no template.
  Prompt apply_template(const Chat& chat) const;

  /// Continues a text, tokenized by default, or tokens as they are. Throws LimitError if they exceed the context. A
  /// model whose files hold no tokenizer takes only tokens, and its replies have no text.
  Reply generate(std::string_view prompt, const GenerateOptions& options = {}, const Control& control = {}) const;
  Reply generate(std::span<const Token> prompt, const GenerateOptions& options = {}, const Control& control = {}) const;

  /// The assistant's next message. What an earlier call computed of the same beginning is used again.
  Reply chat(const Chat& chat, const GenerateOptions& options = {}, const Control& control = {}) const;

  /// The same three, to be pulled. They check and copy their arguments, and compute nothing yet.
  Stream stream(std::string_view prompt, const GenerateOptions& options = {}, const Control& control = {}) const;
  Stream stream(std::span<const Token> prompt, const GenerateOptions& options = {}, const Control& control = {}) const;
  Stream stream_chat(const Chat& chat, const GenerateOptions& options = {}, const Control& control = {}) const;

  /// `info().dimensions` values for each text.
  std::vector<std::vector<float>> embed(std::span<const std::string> texts, const EmbedOptions& options = {},
                                        const Control& control = {}) const;

  /// All of the documents, by how well they answer the query, best first.
  std::vector<Ranked> rerank(std::string_view query, std::span<const std::string> documents,
                             const EmbedOptions& options = {}, const Control& control = {}) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace treadle::engine
