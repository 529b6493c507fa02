#pragma once

// Each target takes any bytes. It may throw a treadle::Error, which is a refusal. Any other exception is a finding, as
// is a broken promise. They run in a folder that seeds.py has prepared.

#include <filesystem>
#include <initializer_list>
#include <string_view>

#include "io/json.h"
#include "support/scratch_folder.h"

namespace treadle::fuzz {

void gguf(std::string_view input);
void safetensors(std::string_view input);
void config(std::string_view input);
void dataset(std::string_view input);
void tokenizer(std::string_view input);
void chat_template(std::string_view input);
void schema(std::string_view input);
void reply(std::string_view input);
void request(std::string_view input);

/// Runs the target that TREADLE_FUZZ_TARGET names, and returns whether it took the input.
bool run_target(std::string_view input);

/// Aborts unless the promise holds.
void require(bool holds, std::string_view promise);

bool is_utf8(std::string_view text);
bool is_json(std::string_view text);

/// Writes each of these members of `files` as a JSON file. The input never chooses a name.
void write_files(const JsonValue& files, std::initializer_list<const char*> names, const test::ScratchFolder& folder);

}  // namespace treadle::fuzz
