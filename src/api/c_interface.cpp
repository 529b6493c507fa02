// The functions of treadle/c.h, over the C++ interface.

#include <new>
#include <utility>

#include "api/c_values.h"
#include "api/watch.h"

struct treadle_model {  // NOLINT(readability-identifier-naming)
  treadle::engine::Model model;
  treadle_model_info info = treadle::api::view_of(model.info());
};

namespace treadle::api {
namespace {

static_assert(TREADLE_LOG_WARNING == static_cast<int>(engine::LogLevel::warning));

thread_local std::string last_message;

/// If there is no room for the message, the failure becomes one of memory.
treadle_status failure(treadle_status status, const char* message) {
  try {
    last_message = as_utf8(message);
    return status;
  } catch (const std::bad_alloc&) {
    last_message = "out of memory";  // Short enough to need none.
    return TREADLE_ERROR_MEMORY;
  }
}

template <class Kind>
bool is(const std::exception& error) {
  return dynamic_cast<const Kind*>(&error) != nullptr;
}

treadle_status status_of(const std::exception& error) {
  if (is<engine::Cancelled>(error)) return TREADLE_CANCELLED;
  if (is<ValueError>(error) || is<ShapeError>(error) || is<TypeError>(error)) return TREADLE_ERROR_VALUE;
  if (is<IndexError>(error)) return TREADLE_ERROR_INDEX;
  if (is<LimitError>(error)) return TREADLE_ERROR_LIMIT;
  if (is<UnsupportedError>(error)) return TREADLE_ERROR_UNSUPPORTED;
  if (is<DeviceError>(error)) return TREADLE_ERROR_DEVICE;
  if (is<MemoryError>(error)) return TREADLE_ERROR_MEMORY;
  if (is<FileError>(error)) return TREADLE_ERROR_FILE;
  if (is<FormatError>(error)) return TREADLE_ERROR_FORMAT;
  return is<NetworkError>(error) ? TREADLE_ERROR_NETWORK : TREADLE_ERROR_OTHER;
}

template <class Action>
treadle_status guarded(const Action& action) {
  try {
    action();
    return TREADLE_OK;
  } catch (const std::bad_alloc&) {
    return failure(TREADLE_ERROR_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return failure(status_of(error), error.what());
  } catch (...) {
    // pthread_exit() in a callback unwinds with something that is no exception of C++, and must go on.
    if (!std::current_exception()) throw;
    return failure(TREADLE_ERROR_OTHER, "a callback threw an exception");
  }
}

/// Sets `*result` to what `make` returns, or to null.
template <class Result, class Make>
treadle_status produce(Result** result, const Make& make) {
  return guarded([&] {
    *required(result, "the place for the result") = nullptr;
    *result = make();
  });
}

/// The same for a reply, which need not be wanted.
template <class Write>
treadle_status produce_reply(const treadle_reply** result, const Write& write) {
  return result == nullptr ? guarded(write) : produce(result, [&] { return hand_over(write()); });
}

const engine::Model& model_of(const treadle_model* model) { return required(model, "model")->model; }

void check_flags(std::uint32_t flags, std::uint32_t known) {
  if ((flags & ~known) != 0) fail<ValueError>("the flags {:#x} are not for this function", flags & ~known);
}

}  // namespace
}  // namespace treadle::api

using namespace treadle;
using namespace treadle::api;

const char* treadle_version() { return engine::version().data(); }  // NOLINT(*-stringview-data-usage): a literal

const char* treadle_error_message() { return last_message.c_str(); }

void treadle_free(const void* result) { release(result); }

treadle_status treadle_set_log_callback(treadle_log_callback callback, void* user, treadle_log_level least) {
  return guarded([&] {
    if (callback == nullptr) return engine::set_log_callback({});
    const auto level = static_cast<unsigned>(least);
    if (level > TREADLE_LOG_WARNING) fail<ValueError>("{} is not a treadle_log_level", level);
    const auto pass_on = [callback, user](engine::LogLevel own, std::string_view message) {
      callback(user, static_cast<treadle_log_level>(own), std::string(message).c_str());
    };
    engine::set_log_callback(pass_on, static_cast<engine::LogLevel>(level));
  });
}

treadle_cancellation* treadle_cancellation_new() { return new (std::nothrow) treadle_cancellation; }

void treadle_cancellation_free(treadle_cancellation* cancellation) { delete cancellation; }

void treadle_cancel(treadle_cancellation* cancellation) {
  if (cancellation != nullptr) cancellation->cancel();
}

void treadle_cancellation_reset(treadle_cancellation* cancellation) {
  if (cancellation != nullptr) cancellation->reset();
}

treadle_status treadle_model_load(const char* name, const treadle_load_options* options, const treadle_control* control,
                                  treadle_model** model) {
  return produce(
      model, [&] { return new treadle_model{engine::Model(required(name, "name"), read(options), read(control))}; });
}

void treadle_model_free(treadle_model* model) { delete model; }

const treadle_model_info* treadle_model_get_info(const treadle_model* model) {
  return model != nullptr ? &model->info : nullptr;
}

treadle_status treadle_tokenize(const treadle_model* model, const char* text, size_t length, uint32_t flags,
                                const treadle_text** result) {
  return produce(result, [&] {
    check_flags(flags, TREADLE_ADD_SPECIAL | TREADLE_PARSE_SPECIAL);
    const std::string_view given(read_array(text, length, "text").data(), length);
    const engine::TokenizeOptions options{.add_special = (flags & TREADLE_ADD_SPECIAL) != 0,
                                          .parse_special = (flags & TREADLE_PARSE_SPECIAL) != 0};
    return hand_over(std::string(given), model_of(model).tokenize(given, options));
  });
}

treadle_status treadle_detokenize(const treadle_model* model, const treadle_token* tokens, size_t count, uint32_t flags,
                                  const treadle_text** result) {
  return produce(result, [&] {
    check_flags(flags, TREADLE_SKIP_SPECIAL);
    const std::span given = read_array(tokens, count, "tokens");
    return hand_over(model_of(model).detokenize(given, flags != 0), {.ids = {given.begin(), given.end()}});
  });
}

treadle_status treadle_apply_template(const treadle_model* model, const treadle_conversation* conversation,
                                      const treadle_text** result) {
  return produce(result, [&] {
    engine::Prompt prompt = model_of(model).apply_template(read(conversation));
    return hand_over(std::move(prompt.text), {.ids = std::move(prompt.tokens)});
  });
}

treadle_status treadle_generate(const treadle_model* model, const char* prompt, const treadle_generate_options* options,
                                const treadle_control* control, const treadle_reply** result) {
  return produce_reply(
      result, [&] { return model_of(model).generate(required(prompt, "prompt"), read(options), read(control)); });
}

treadle_status treadle_generate_from_tokens(const treadle_model* model, const treadle_token* prompt, size_t count,
                                            const treadle_generate_options* options, const treadle_control* control,
                                            const treadle_reply** result) {
  return produce_reply(result, [&] {
    return model_of(model).generate(read_array(prompt, count, "prompt"), read(options), read(control));
  });
}

treadle_status treadle_chat(const treadle_model* model, const treadle_conversation* conversation,
                            const treadle_generate_options* options, const treadle_control* control,
                            const treadle_reply** result) {
  return produce_reply(result, [&] { return model_of(model).chat(read(conversation), read(options), read(control)); });
}

treadle_status treadle_embed(const treadle_model* model, const char* const* texts, size_t count,
                             const treadle_embed_options* options, const treadle_control* control,
                             const treadle_embeddings** result) {
  return produce(result, [&] {
    const engine::Model& own = model_of(model);
    return hand_over(own.embed(read_texts(texts, count, "texts"), read(options), read(control)), own.info().dimensions);
  });
}

treadle_status treadle_rerank(const treadle_model* model, const char* query, const char* const* documents, size_t count,
                              const treadle_embed_options* options, const treadle_control* control,
                              const treadle_ranking** result) {
  return produce(result, [&] {
    const std::vector<std::string> texts = read_texts(documents, count, "documents");
    return hand_over(model_of(model).rerank(required(query, "query"), texts, read(options), read(control)));
  });
}

void treadle_control_init(treadle_control* control, size_t size) { initialize(control, size); }
void treadle_load_options_init(treadle_load_options* options, size_t size) { initialize(options, size); }
void treadle_conversation_init(treadle_conversation* conversation, size_t size) { initialize(conversation, size); }
void treadle_generate_options_init(treadle_generate_options* options, size_t size) { initialize(options, size); }
void treadle_embed_options_init(treadle_embed_options* options, size_t size) { initialize(options, size); }
