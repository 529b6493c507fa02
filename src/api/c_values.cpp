#include "api/c_values.h"

#include <cmath>
#include <memory>
#include <type_traits>
#include <utility>

namespace treadle::api {
namespace {

// The enums of C have the order of those of C++, and some have one more value in front.
static_assert(TREADLE_STAGE_TEXTS == static_cast<int>(engine::Stage::texts));
static_assert(TREADLE_TASK_TOKENIZE == 1 + static_cast<int>(engine::Task::tokenize));
static_assert(TREADLE_FINISH_TOOL_CALLS == 1 + static_cast<int>(engine::FinishReason::tool_calls));

/// No struct will come near this, so a larger size is an accident.
constexpr std::size_t kLargestStruct = 4096;

/// The members that the caller's header lacks have their defaults. So a new member must never lie in old padding.
template <class Options>
Options completed(const Options* given, std::string_view type) {
  Options options = kDefaults<Options>;
  if (given == nullptr) return options;
  const std::size_t size = given->size;
  if (size == 0 || size > kLargestStruct || size % alignof(std::size_t) != 0) {
    fail<ValueError>("a {0} has a size of {1}. Fill it with {0}_init() first", type, size);
  }
  const std::span bytes(reinterpret_cast<const unsigned char*>(given), size);
  const std::size_t known = std::min(size, sizeof(Options));
  if (std::ranges::any_of(bytes.subspan(known), [](unsigned char byte) { return byte != 0; })) {
    fail<UnsupportedError>("a {} sets a member that treadle {} does not have", type, engine::version());
  }
  std::memcpy(&options, given, known);
  return options;
}

std::string or_empty(const char* text) { return text != nullptr ? text : ""; }

std::optional<float> if_set(float value) { return std::isnan(value) ? std::nullopt : std::optional(value); }
std::optional<std::int64_t> if_set(std::int64_t value) { return value == -1 ? std::nullopt : std::optional(value); }

void cancel_unless(bool goes_on) {
  if (!goes_on) throw engine::Cancelled("the call was cancelled by its callback");
}

/// What a caller is given is the start of one of these.
struct Result {
  union {
    treadle_text text;
    treadle_reply reply;
    treadle_embeddings embeddings;
    treadle_ranking ranking;
  } view;
  /// What that points into.
  std::shared_ptr<const void> storage;
};
static_assert(std::is_standard_layout_v<Result>);

/// The arrays that a treadle_reply needs beside a piece, to which they refer.
class PieceArrays {
 public:
  explicit PieceArrays(const engine::Piece& piece) : piece_(piece) {
    for (const engine::ToolCall& call : piece.tool_calls) {
      calls_.push_back({call.id.c_str(), call.name.c_str(), call.arguments.c_str()});
    }
    for (const engine::ChosenToken& token : piece.tokens) {
      tokens_.push_back({token.id, token.logprob});
      for (const engine::ScoredToken& other : token.likeliest) likeliest_.push_back({other.id, other.logprob});
    }
  }

  treadle_reply view() const {
    return {.text = piece_.text.c_str(),
            .length = piece_.text.size(),
            .reasoning = piece_.reasoning.c_str(),
            .reasoning_length = piece_.reasoning.size(),
            .tool_calls = calls_.data(),
            .tool_call_count = calls_.size(),
            .tokens = tokens_.data(),
            .token_count = tokens_.size(),
            .likeliest = likeliest_.data(),
            .likeliest_per_token = tokens_.empty() ? 0 : likeliest_.size() / tokens_.size()};
  }

 private:
  const engine::Piece& piece_;
  std::vector<treadle_tool_call> calls_;
  std::vector<treadle_scored_token> tokens_;
  std::vector<treadle_scored_token> likeliest_;
};

}  // namespace

std::vector<std::string> read_texts(const char* const* texts, std::size_t count, std::string_view name) {
  std::vector<std::string> all;
  for (const char* text : read_array(texts, count, name)) {
    if (text == nullptr) fail<ValueError>("{}[{}] is null", name, all.size());
    all.emplace_back(text);
  }
  return all;
}

engine::Control read(const treadle_control* given) {
  const treadle_control own = completed(given, "treadle_control");
  engine::Control control{.cancellation = own.cancellation};
  if (own.on_progress == nullptr) return control;
  control.on_progress = [own](const engine::Progress& progress) {
    const std::string name(progress.name);
    const treadle_progress view{static_cast<treadle_stage>(progress.stage), progress.done, progress.total,
                                name.c_str()};
    cancel_unless(own.on_progress(own.user, &view));
  };
  return control;
}

engine::LoadOptions read(const treadle_load_options* given) {
  const treadle_load_options own = completed(given, "treadle_load_options");
  const auto task = static_cast<unsigned>(own.task);
  if (task > TREADLE_TASK_TOKENIZE) fail<ValueError>("{} is not a treadle_task", task);
  const std::span split = read_array(own.split, own.split_count, "split");
  return {.task = task == TREADLE_TASK_AUTOMATIC ? std::nullopt : std::optional(static_cast<engine::Task>(task - 1)),
          .threads = own.threads,
          .device = or_empty(own.device),
          .split = {split.begin(), split.end()},
          .isa = or_empty(own.isa),
          .quantize = or_empty(own.quantize),
          .kv_type = or_empty(own.kv_type),
          .context = own.context,
          .chunk = own.chunk,
          .lora = or_empty(own.lora),
          .parallel = own.parallel,
          .cache_tokens = own.cache_tokens,
          .pooling = or_empty(own.pooling)};
}

engine::Chat read(const treadle_conversation* given) {
  const treadle_conversation own = completed(required(given, "conversation"), "treadle_conversation");
  engine::Chat chat{.tools = or_empty(own.tools), .json = or_empty(own.json), .parse_special = own.parse_special};
  for (const treadle_message& message : read_array(own.messages, own.message_count, "messages")) {
    chat.messages.push_back(
        {required(message.role, "a message's role"), required(message.content, "a message's content")});
  }
  return chat;
}

engine::GenerateOptions read(const treadle_generate_options* given) {
  const treadle_generate_options own = completed(given, "treadle_generate_options");
  engine::GenerateOptions options{.max_tokens = if_set(own.max_tokens),
                                  .temperature = if_set(own.temperature),
                                  .top_k = if_set(own.top_k),
                                  .top_p = if_set(own.top_p),
                                  .min_p = if_set(own.min_p),
                                  .repetition_penalty = if_set(own.repetition_penalty),
                                  .frequency_penalty = if_set(own.frequency_penalty),
                                  .presence_penalty = if_set(own.presence_penalty),
                                  .seed = if_set(own.seed),
                                  .stops = read_texts(own.stops, own.stop_count, "stops"),
                                  .ignore_eos = own.ignore_eos,
                                  .json_schema = or_empty(own.json_schema),
                                  .logprobs = if_set(own.logprobs)};
  if (own.on_piece == nullptr) return options;
  options.on_piece = [own](const engine::Piece& piece) {
    const PieceArrays arrays(piece);
    const treadle_reply view = arrays.view();
    cancel_unless(own.on_piece(own.user, &view));
  };
  return options;
}

engine::EmbedOptions read(const treadle_embed_options* given) {
  const treadle_embed_options own = completed(given, "treadle_embed_options");
  return {.prompt = own.prompt != nullptr ? std::optional<std::string>(own.prompt) : std::nullopt,
          .prompt_name = or_empty(own.prompt_name),
          .truncate = own.truncate,
          .normalize = own.normalize};
}

treadle_model_info view_of(const engine::ModelInfo& info) {
  return {.task = static_cast<treadle_task>(1 + static_cast<int>(info.task)),
          .path = info.path.c_str(),
          .architecture = info.architecture.c_str(),
          .parameters = info.parameters,
          .vocabulary = info.vocabulary,
          .context = info.context,
          .dimensions = info.dimensions,
          .has_chat_template = info.has_chat_template};
}

const treadle_text* hand_over(std::string text, engine::Tokens tokens) {
  struct Storage {
    std::string text;
    std::vector<engine::Token> ids;
    std::vector<treadle_offsets> offsets;
  };
  const auto kept = std::make_shared<Storage>(Storage{std::move(text), std::move(tokens.ids)});
  for (const auto& [begin, end] : tokens.offsets) kept->offsets.push_back({begin, end});
  const treadle_text view{kept->text.c_str(), kept->text.size(), kept->ids.data(), kept->ids.size(),
                          kept->offsets.data()};
  return &(new Result{{.text = view}, kept})->view.text;
}

const treadle_reply* hand_over(engine::Reply reply) {
  // `arrays` points into `reply`, so it must stay where it is made.
  struct Storage {
    explicit Storage(engine::Reply whole) : reply(std::move(whole)) {}
    Storage(const Storage&) = delete;
    Storage& operator=(const Storage&) = delete;

    engine::Reply reply;
    PieceArrays arrays{reply};
  };
  const auto kept = std::make_shared<Storage>(std::move(reply));
  treadle_reply view = kept->arrays.view();
  view.finish_reason = static_cast<treadle_finish_reason>(1 + static_cast<int>(*kept->reply.finish_reason));
  view.seed = kept->reply.seed;
  view.prompt_tokens = kept->reply.prompt_tokens;
  view.cached_tokens = kept->reply.cached_tokens;
  return &(new Result{{.reply = view}, kept})->view.reply;
}

const treadle_embeddings* hand_over(const std::vector<std::vector<float>>& vectors, std::size_t dimensions) {
  const auto kept = std::make_shared<std::vector<float>>();
  kept->reserve(vectors.size() * dimensions);
  for (const std::vector<float>& vector : vectors) kept->insert(kept->end(), vector.begin(), vector.end());
  return &(new Result{{.embeddings = {kept->data(), vectors.size(), dimensions}}, kept})->view.embeddings;
}

const treadle_ranking* hand_over(const std::vector<engine::Ranked>& ranking) {
  const auto kept = std::make_shared<std::vector<treadle_ranked>>();
  for (const auto& [index, score] : ranking) kept->push_back({index, score});
  return &(new Result{{.ranking = {kept->data(), kept->size()}}, kept})->view.ranking;
}

void release(const void* result) { delete static_cast<const Result*>(result); }

}  // namespace treadle::api
