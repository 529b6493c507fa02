#pragma once

// What to ask of a model that writes, and what it answers. All text is UTF-8.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace treadle::engine {

/// A place in a model's vocabulary.
using Token = std::int32_t;

struct ToolCall {
  std::string id;
  std::string name;
  /// A JSON object, as text.
  std::string arguments;
};

struct Message {
  /// "system", "developer", "user", "assistant" or "tool".
  std::string role;
  std::string content;
  /// The calls that an assistant made, and the one that a tool's message answers.
  std::vector<ToolCall> tool_calls;
  std::string tool_call_id;
};

/// A conversation so far. Whatever it holds stays text, even if it quotes one of the model's markers.
struct Chat {
  std::vector<Message> messages;
  /// A JSON array of tools in OpenAI's form, or empty.
  std::string tools;
  /// Empty, or a JSON object with more of what the server's chat requests have: `tool_choice`, `parallel_tool_calls`,
  /// `reasoning_effort`, `chat_template_kwargs`, `add_generation_prompt` and `continue_final_message`, and `messages`
  /// and `tools` in place of the members above. Any other field is refused.
  std::string json;
  /// Reads special tokens from the messages after all, as transformers does.
  bool parse_special = false;
};

struct ScoredToken {
  Token id = 0;
  /// Before any sampling option or schema. 0 unless `logprobs` was set.
  float logprob = 0;
};

struct ChosenToken {
  Token id = 0;
  float logprob = 0;
  /// As many as `logprobs` asked for, best first.
  std::vector<ScoredToken> likeliest;
};

/// What one step adds to a reply. Its texts are whole characters with no part of a stop string, so they can lag behind
/// the tokens, or be empty. The pieces joined are the reply.
struct Piece {
  std::string text;
  /// These two are told apart from the text only in a chat. A call comes whole.
  std::string reasoning;
  std::vector<ToolCall> tool_calls;
  /// With the one that ends the reply.
  std::vector<ChosenToken> tokens;
};

enum class FinishReason : std::uint8_t {
  stop,        ///< an end token, a stop string, or the end of what the schema allows
  length,      ///< `max_tokens`, or the end of the context
  tool_calls,  ///< it stopped, having called a tool
};

struct Reply : Piece {
  /// Nothing in a Stream that has not ended.
  std::optional<FinishReason> finish_reason;
  /// If the reply was sampled, this and the same options repeat it.
  std::uint64_t seed = 0;
  std::int64_t prompt_tokens = 0;
  /// Those of the prompt that earlier calls had computed. It is known once the reply has ended.
  std::int64_t cached_tokens = 0;
};

/// A sampling option that is not set is the model's own. A model that does not ask for sampling takes the likeliest
/// token, unless `temperature`, `top_k`, `top_p`, `min_p` or `seed` is set.
struct GenerateOptions {
  /// Nothing goes on until the context is full.
  std::optional<std::int64_t> max_tokens;
  /// 0 takes the likeliest token.
  std::optional<float> temperature;
  /// 0 keeps all.
  std::optional<std::int64_t> top_k;
  std::optional<float> top_p;
  std::optional<float> min_p;
  std::optional<float> repetition_penalty;
  std::optional<float> frequency_penalty;
  std::optional<float> presence_penalty;
  /// Nothing takes a random one.
  std::optional<std::uint64_t> seed;
  /// The reply ends before the first of these.
  std::vector<std::string> stops;
  /// No end token is ever chosen.
  bool ignore_eos = false;
  /// A JSON Schema that the text must follow, or empty.
  std::string json_schema;
  /// Records each chosen token's log-probability, and this many of the likeliest in its place.
  std::optional<std::int64_t> logprobs;
  /// Gets each piece as it comes, under the rules of Control::on_progress.
  std::function<void(const Piece&)> on_piece;
};

/// A reply that is pulled piece by piece. It keeps its model alive, and destroying it gives up the reply. It serves one
/// thread at a time, which need not always be the same. While it is not pulled, other calls may compute it further.
class Stream {
 public:
  Stream(Stream&& other) noexcept;
  Stream& operator=(Stream&& other) noexcept;
  ~Stream();

  /// Computes the next piece, or gives nothing if the reply has ended. If it throws, the reply has been given up.
  std::optional<Piece> next();

  /// The pieces so far, joined.
  const Reply& reply() const;

 private:
  friend class Model;
  class State;

  explicit Stream(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace treadle::engine
