#pragma once

// Between the structs of treadle/c.h and those of treadle/engine.h. Each reader throws ValueError for a null pointer
// that may not be one, and for a struct that was not initialised.

#include <algorithm>
#include <cstring>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "base/fail.h"
#include "treadle/c.h"
#include "treadle/engine.h"

struct treadle_cancellation : treadle::engine::Cancellation {};  // NOLINT(readability-identifier-naming)

namespace treadle::api {

template <class Options>
inline constexpr Options kDefaults{};

inline constexpr float kUnset = std::numeric_limits<float>::quiet_NaN();

template <>
inline constexpr treadle_generate_options kDefaults<treadle_generate_options>{.max_tokens = -1,
                                                                              .top_k = -1,
                                                                              .seed = -1,
                                                                              .temperature = kUnset,
                                                                              .top_p = kUnset,
                                                                              .min_p = kUnset,
                                                                              .repetition_penalty = kUnset,
                                                                              .frequency_penalty = kUnset,
                                                                              .presence_penalty = kUnset,
                                                                              .logprobs = -1};

/// Fills the `size` bytes of a caller's struct, whose header may be older or newer than ours.
template <class Options>
void initialize(Options* options, std::size_t size) {
  if (options == nullptr || size < sizeof(size)) return;
  std::memset(options, 0, size);
  std::memcpy(options, &kDefaults<Options>, std::min(size, sizeof(Options)));
  std::memcpy(options, &size, sizeof(size));
}

template <class T>
T* required(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail<ValueError>("{} is null", name);
  return pointer;
}

/// An empty array may be null.
template <class T>
std::span<const T> read_array(const T* first, std::size_t count, std::string_view name) {
  return {count > 0 ? required(first, name) : first, count};
}

std::vector<std::string> read_texts(const char* const* texts, std::size_t count, std::string_view name);

engine::Control read(const treadle_control* given);
engine::LoadOptions read(const treadle_load_options* given);
engine::Chat read(const treadle_conversation* given);
engine::GenerateOptions read(const treadle_generate_options* given);
engine::EmbedOptions read(const treadle_embed_options* given);

/// It points into `info`.
treadle_model_info view_of(const engine::ModelInfo& info);

// Each of these is the caller's, until it goes to release().

const treadle_text* hand_over(std::string text, engine::Tokens tokens);
const treadle_reply* hand_over(engine::Reply reply);
const treadle_embeddings* hand_over(const std::vector<std::vector<float>>& vectors, std::size_t dimensions);
const treadle_ranking* hand_over(const std::vector<engine::Ranked>& ranking);

void release(const void* result);

}  // namespace treadle::api
