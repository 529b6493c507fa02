#include "fuzz/targets.h"

#include <fmt/core.h>

#include <cstdlib>
#include <map>
#include <string>

#include "base/environment.h"
#include "text/tokenizer/utf8.h"
#include "treadle/engine.h"

namespace treadle::fuzz {
namespace {

using Target = void (*)(std::string_view);

Target chosen_target() {
  const std::map<std::string, Target> targets{
      {"gguf", gguf},           {"safetensors", safetensors}, {"config", config}, {"dataset", dataset},
      {"tokenizer", tokenizer}, {"template", chat_template},  {"schema", schema}, {"reply", reply},
      {"request", request}};
  const auto found = targets.find(environment("TREADLE_FUZZ_TARGET").value_or(""));
  require(found != targets.end(), "TREADLE_FUZZ_TARGET names a target");
  engine::set_log_callback([](engine::LogLevel, std::string_view) {});
  return found->second;
}

}  // namespace

bool run_target(std::string_view input) {
  static const Target target = chosen_target();
  try {
    target(input);
    return true;
  } catch (const Error& error) {
    require(*error.what() != '\0', "a refusal says why");
    return false;
  }
}

void require(bool holds, std::string_view promise) {
  if (holds) return;
  fmt::print(stderr, "broken: {}\n", promise);
  std::abort();
}

bool is_utf8(std::string_view text) { return utf8::valid_length(text) == text.size(); }

bool is_json(std::string_view text) {
  try {
    JsonValue::parse(text, "the text");
  } catch (const LimitError&) {
    return true;
  } catch (const FormatError& error) {
    // JSON's numbers have no bounds, but a double has.
    return std::string_view(error.what()).find("overflow") != std::string_view::npos;
  }
  return true;
}

void write_files(const JsonValue& files, std::initializer_list<const char*> names, const test::ScratchFolder& folder) {
  for (const char* name : names) {
    if (const auto content = files.child(name)) {
      create_directories((folder / name).parent_path());
      folder.write(name, content->dump());
    }
  }
}

}  // namespace treadle::fuzz
