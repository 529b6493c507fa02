// Targets that open a model's files, and run whatever loads.

#include <algorithm>
#include <string>
#include <vector>

#include "engine/memory_plan.h"
#include "fuzz/targets.h"
#include "io/safetensors.h"
#include "support/test_file.h"
#include "train/dataset.h"
#include "treadle/engine.h"

namespace treadle::fuzz {
namespace {

namespace fs = std::filesystem;

void read_tensors(const TensorFile& file) {
  for (const TensorInfo& info : file.tensors()) {
    if (!info.dtype) continue;
    require(std::ssize(to_bytes(file.tensor(info.name))) == info.bytes, "a tensor has the bytes that its header says");
  }
}

void run_model(const fs::path& path, const std::string& adapter = "") {
  plan_memory(Checkpoint(path), {});
  const engine::Model model(path.native(), {.threads = 1, .context = 16, .chunk = 4, .lora = adapter});
  const std::vector<std::string> texts{"the loom"};
  if (model.info().task == engine::Task::embed) {
    require(std::ssize(model.embed(texts).front()) == model.info().dimensions, "an embedding has its dimensions");
  } else if (model.info().task == engine::Task::rerank) {
    model.rerank("a", texts);
  } else {
    const engine::Reply reply = model.generate(std::vector<engine::Token>{1, 2, 3, 4, 5}, {.max_tokens = 2, .seed = 1});
    require(is_utf8(reply.text), "a reply is UTF-8");
  }
}

/// The folder of fixtures that a member names.
fs::path fixture(const JsonValue& name) {
  const auto text = name.as<std::string>();
  const fs::path folder = test::test_file("models/fixtures/" + text);
  if (std::error_code absent;
      text.find_first_of(std::string(".\0", 2)) != std::string::npos || !is_directory(folder, absent)) {
    name.fail_expecting("a fixture");
  }
  return folder;
}

void link_files(const fs::path& from, std::initializer_list<const char*> names, const test::ScratchFolder& folder) {
  for (const char* name : names) {
    if (!exists(from / name)) continue;
    create_directories((folder / name).parent_path());
    create_symlink(from / name, folder / name);
  }
}

}  // namespace

void gguf(std::string_view input) {
  const test::ScratchFolder folder;
  const fs::path path = folder.write("model.gguf", input);
  const GgufFile file = open_gguf(path);
  for (const std::string& key : file.metadata().keys()) {
    require(is_utf8(to_string(file.metadata().value(key))), "a value is shown as UTF-8");
  }
  read_tensors(file);
  run_model(path);
}

/// A file, or the index of the sharded fixture.
void safetensors(std::string_view input) {
  const test::ScratchFolder folder;
  const bool is_index = input.starts_with("{\"");
  if (is_index) {
    link_files(test::test_file("io/fixtures/sharded"),
               {"model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"}, folder);
  }
  read_tensors(open_safetensors(folder.write(is_index ? kSafetensorsIndexName : kSafetensorsName, input)));
}

/// An object of a folder's JSON files. "weights", and perhaps "adapter", name the fixtures that have the rest.
void config(std::string_view input) {
  const JsonValue files = JsonValue::parse(input, "the input");
  const test::ScratchFolder folder;
  write_files(files,
              {"config.json", "generation_config.json", "modules.json", "sentence_bert_config.json",
               "config_sentence_transformers.json", "1_Pooling/config.json", "2_Dense/config.json",
               "3_LayerNorm/config.json", "4_Dropout/config.json", "5_Dense/config.json", kAdapterConfigName},
              folder);
  link_files(fixture(files.at("weights")),
             {kSafetensorsName, "tokenizer.json", "tokenizer_config.json", "2_Dense/model.safetensors",
              "3_LayerNorm/model.safetensors", "5_Dense/model.safetensors"},
             folder);
  const std::optional<JsonValue> adapter = files.child("adapter");
  if (adapter) link_files(fixture(*adapter), {kAdapterTensorsName}, folder);
  run_model(folder.path(), adapter ? folder.path().native() : "");
}

/// The lines that `treadle finetune` reads.
void dataset(std::string_view input) {
  static const train::DataReader reader(Checkpoint("chat"), 256, {.truncate = true}, 0);
  const test::ScratchFolder folder;
  for (const train::Example& example : reader.read(folder.write("data.jsonl", input), [](const Progress&) {})) {
    for (const train::Passage& passage : example) {
      require(passage.tokens.size() <= 256 && passage.learned.size() == passage.tokens.size(), "a passage fits");
      require(passage.learned.back(), "a passage ends with a token that is learned");
    }
  }
}

}  // namespace treadle::fuzz
