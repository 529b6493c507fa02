#include "io/safetensors.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <map>
#include <set>
#include <system_error>

#include "base/fail.h"
#include "base/files.h"
#include "base/mapped_file.h"
#include "base/sizes.h"
#include "io/file_kind.h"
#include "io/json.h"
#include "io/safetensors_format.h"

namespace treadle {
namespace {

namespace fs = std::filesystem;
using namespace safetensors;

bool is_present(const fs::path& path) {
  std::error_code error;
  return fs::exists(path, error);
}

std::string_view header_text(const MappedFile& file, const std::string& source) {
  refuse_other_kind(FileKind::safetensors, file.bytes(), source);
  const std::string_view content(reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size());
  if (file.size() <= kLengthBytes) {
    fail<FormatError>("{} is cut short: it has only {} bytes. Download it again.", source, file.size());
  }
  if (file_kind(file.bytes()) != FileKind::safetensors) {
    fail<FormatError>("{} is not a safetensors file: it starts with \"{}\". Download it again.", source,
                      printable(content, 16));
  }
  std::int64_t length = 0;
  std::memcpy(&length, content.data(), sizeof length);
  if (length > kMaxHeaderBytes) {
    fail<LimitError>("{} claims a header of {}, past the limit of {}. It is probably damaged.", source,
                     format_bytes(length), format_bytes(kMaxHeaderBytes));
  }
  if (kLengthBytes + length > file.size()) {
    fail<FormatError>("{} is cut short: its header ends at byte {}, but the file has {}. Download it again.", source,
                      kLengthBytes + length, file.size());
  }
  return content.substr(kLengthBytes, static_cast<std::size_t>(length));
}

/// The offset is left relative to the start of the data.
TensorInfo read_tensor(const std::string& name, const JsonValue& entry) {
  TensorInfo tensor{.name = name, .type_name = entry.get<std::string>("dtype")};
  const auto sizes = entry.get<std::vector<std::int64_t>>("shape");
  if (sizes.size() > kMaxRank) entry.at("shape").fail_expecting(fmt::format("at most {} sizes", kMaxRank));
  tensor.shape = Shape(sizes);
  const std::optional<std::int64_t> count = plausible_count(tensor.shape);
  if (!count) entry.at("shape").fail_expecting("a possible shape");

  const auto range = entry.get<std::vector<std::int64_t>>("data_offsets");
  if (range.size() != 2 || range[0] < 0 || range[1] < range[0] ||
      range[1] > std::numeric_limits<std::int64_t>::max() / 2) {
    entry.at("data_offsets").fail_expecting("a start and an end");
  }
  tensor.offset = range[0];
  tensor.bytes = range[1] - range[0];

  const auto* type = std::ranges::find(kElementTypes, tensor.type_name, &ElementType::name);
  if (type == kElementTypes.end()) return tensor;
  tensor.dtype = type->dtype;
  if (const std::int64_t needed = *count * block_bytes(type->dtype); needed != tensor.bytes) {
    fail<FormatError>("{} is damaged: tensor {} has {} bytes, but {}{} takes {}. Download it again.", entry.source(),
                      printable(name), tensor.bytes, type->name, to_string(tensor.shape), needed);
  }
  return tensor;
}

std::vector<TensorInfo> read_tensors(const fs::path& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  const std::string source = display_name(path);
  const std::string_view header = header_text(*file, source);
  std::vector<TensorInfo> tensors;
  std::int64_t spare = file->size() - kLengthBytes - std::ssize(header);
  for (const auto& [name, entry] : JsonValue::parse(header, source).members()) {
    if (name == kMetadataKey) continue;
    TensorInfo& tensor = tensors.emplace_back(read_tensor(name, entry));
    tensor.file = file;
    tensor.offset += kLengthBytes + std::ssize(header);
    spare -= std::min(spare, tensor.bytes);
  }
  // Bytes that were inserted would shift every later tensor.
  if (spare > 0) fail<FormatError>("{} is damaged: {} bytes belong to no tensor. Download it again.", source, spare);
  return tensors;
}

std::vector<std::string> shard_names(const JsonValue& weight_map) {
  std::set<std::string> names;
  for (const auto& [tensor, shard] : weight_map.members()) {
    const auto [name, is_new] = names.insert(shard.as<std::string>());
    if (is_new && !stays_inside_folder(*name)) shard.fail_expecting("the name of a file in the same folder");
  }
  return {names.begin(), names.end()};
}

TensorFile open_sharded(const fs::path& index) {
  const JsonValue weight_map = JsonValue::read(index).at("weight_map");
  std::map<std::string, std::string> shard_of;
  for (const auto& [tensor, shard] : weight_map.members()) shard_of[tensor] = shard.as<std::string>();
  std::vector<TensorInfo> tensors;
  for (const std::string& name : shard_names(weight_map)) {
    const fs::path shard = index.parent_path() / name;
    if (!is_present(shard)) {
      fail<FileError>("{} is missing: it is a shard that {} lists. Download it into the same folder.",
                      display_name(shard), display_name(index.filename()));
    }
    for (TensorInfo& tensor : read_tensors(shard)) {
      // A shard may keep an old copy of what the index places elsewhere.
      const auto listed = shard_of.find(tensor.name);
      if (listed == shard_of.end() || listed->second == name) tensors.push_back(std::move(tensor));
    }
  }
  TensorFile file(display_name(index), std::move(tensors));
  for (const auto& [tensor, shard] : shard_of) {
    if (file.find(tensor) == nullptr) {
      fail<FormatError>("{} lists tensor {} in {}, which does not hold it. Download both again.", file.source(),
                        printable(tensor), printable(shard));
    }
  }
  return file;
}

/// The file that transformers would load from a folder.
fs::path weights_in(const fs::path& folder) {
  for (const char* name : {kSafetensorsName, kSafetensorsIndexName}) {
    if (is_present(folder / name)) return folder / name;
  }
  const bool is_pickled =
      is_present(folder / "pytorch_model.bin") || is_present(folder / "pytorch_model.bin.index.json");
  fail<FileError>("{} holds neither {} nor {}. {}", display_name(folder), kSafetensorsName, kSafetensorsIndexName,
                  is_pickled
                      ? "Its PyTorch checkpoint cannot be read: save it again with transformers' save_pretrained()."
                      : "Download the model's weights into it.");
}

}  // namespace

TensorFile open_safetensors(const fs::path& path) {
  std::error_code error;
  const fs::path file = fs::is_directory(path, error) ? weights_in(path) : path;
  if (file.extension() == ".json") return open_sharded(file);
  return {display_name(file), read_tensors(file)};
}

std::vector<std::string> safetensors_shard_names(const fs::path& index) {
  return shard_names(JsonValue::read(index).at("weight_map"));
}

}  // namespace treadle
