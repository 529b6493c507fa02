#include "backends/plugin/back_end.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <utility>

#include "backends/plugin/vocabulary.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/shared_library.h"

namespace treadle::plugin {
namespace {

// The structs as they first were. Whatever they gain is zero for a plug-in that does not know it.
constexpr std::size_t kLeastTableBytes = offsetof(treadle_plugin, free_bytes) + sizeof(void*);
constexpr std::size_t kLeastOpBytes = offsetof(treadle_plugin_op, release) + sizeof(void*);

template <class Struct>
Struct known_part(const void* given, std::size_t bytes) {
  Struct copy{};
  std::memcpy(&copy, given, std::min(bytes, sizeof copy));
  return copy;
}

/// The system's loader maps a library that was cut short, and then crashes. Its table of sections comes last.
void require_whole_file(const std::string& file) {
  std::ifstream stream(file, std::ios::binary);
  Elf64_Ehdr header{};
  if (!stream.read(reinterpret_cast<char*>(&header), sizeof header)) return;
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64) return;
  const std::uint64_t end = header.e_shoff + std::uint64_t{header.e_shnum} * header.e_shentsize;
  if (std::cmp_less(std::streamoff(stream.seekg(0, std::ios::end).tellg()), end)) fail<DeviceError>("it is cut short");
}

treadle_plugin read_table(const std::string& file) {
  require_whole_file(file);
  void* const entry = SharedLibrary({file.c_str()}).find("treadle_get_plugin");
  if (entry == nullptr) fail<DeviceError>("it is no plug-in, as it has no function treadle_get_plugin");
  const treadle_plugin* const given = reinterpret_cast<decltype(&treadle_get_plugin)>(entry)();
  if (given == nullptr) fail<DeviceError>("its treadle_get_plugin gives NULL");
  if (given->version != TREADLE_PLUGIN_VERSION) {
    fail<DeviceError>("it was built for version {} of the plug-in interface, and this treadle has version {}",
                      given->version, TREADLE_PLUGIN_VERSION);
  }
  if (given->size < kLeastTableBytes) fail<DeviceError>("its size is not sizeof(treadle_plugin)");
  return known_part<treadle_plugin>(given, given->size);
}

std::string read_name(const treadle_plugin& table) {
  std::string name = table.name != nullptr ? table.name : "";
  if (name.empty() || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    fail<DeviceError>("its name '{}' is not made of lower-case letters, digits and underscores", name);
  }
  return name;
}

template <class... Functions>
void require_all_or_none(std::string_view names, Functions... functions) {
  if (((functions != nullptr) || ...) && ((functions == nullptr) || ...)) {
    fail<DeviceError>("it has only some of {}", names);
  }
}

void require_whole_groups(const treadle_plugin& table) {
  require_all_or_none("allocate, release_memory, upload, download and copy", table.allocate, table.release_memory,
                      table.upload, table.download, table.copy);
  require_all_or_none("begin_capture, end_capture, replay and release_graph", table.begin_capture, table.end_capture,
                      table.replay, table.release_graph);
  if (table.replay != nullptr && table.allocate == nullptr)
    fail<DeviceError>("it has graphs, but no memory of its own");
  if (table.op_count > 0 && (table.ops == nullptr || table.op_size < kLeastOpBytes)) {
    fail<DeviceError>("its ops are NULL, or its op_size is not sizeof(treadle_plugin_op)");
  }
}

Offer read_offer(const treadle_plugin& table, std::size_t index) {
  const auto op =
      known_part<treadle_plugin_op>(reinterpret_cast<const char*>(table.ops) + index * table.op_size, table.op_size);
  if (op.name == nullptr || op.operands == nullptr || op.launch == nullptr) {
    fail<DeviceError>("its op number {} lacks a name, operands or a launch", index);
  }
  try {
    return {op, OperandRules(op.operands)};
  } catch (const ValueError& error) {
    fail<DeviceError>("the operands \"{}\" of its op {} cannot be read: {}", op.operands, op.name, error.what());
  }
}

}  // namespace

BackEnd::BackEnd(std::string path) : file(std::move(path)) {
  try {
    table = read_table(file);
    name = read_name(table);
    require_whole_groups(table);
    for (std::size_t index = 0; index < table.op_count; ++index) offers.push_back(read_offer(table, index));
  } catch (const DeviceError& error) {
    fail<DeviceError>("{} is refused: {}", file, error.what());
  }
  // It may have been built for a later treadle.
  std::erase_if(offers, [&](const Offer& offer) {
    if (is_known_op(offer.op.name)) return false;
    log(LogLevel::warning, "{} declares the op '{}', which is not in `treadle ops list`", file, offer.op.name);
    return true;
  });
}

int BackEnd::count_devices() const {
  if (table.count_devices == nullptr) return 1;
  std::int32_t count = 0;
  const treadle_plugin_error* const error = table.count_devices(&count);
  if (error != nullptr) throw DeviceError(error->message != nullptr ? error->message : "it does not say why");
  if (count < 1) throw DeviceError("it finds no device");
  return count;
}

}  // namespace treadle::plugin
