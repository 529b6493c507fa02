#include "train/identity.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "io/json.h"
#include "train/digest.h"

namespace treadle::train {
namespace {

std::string text_of(const Digest& digest) { return fmt::format("{:016x}", digest.value()); }

template <class Values>
std::span<const std::byte> bytes_of(const Values& values) {
  return std::as_bytes(std::span(values));
}

}  // namespace

std::string digest_of(const Checkpoint& checkpoint) {
  Digest digest;
  if (const GgufFile* file = checkpoint.gguf()) {
    for (const std::string& key : file->metadata().keys()) digest.add(file->metadata().value(key).encoded);
  } else {
    digest.add(bytes_of(JsonValue::read(checkpoint.path() / "config.json").dump()));
  }
  for (const StoredWeight& weight : checkpoint.weights()) {
    for (const TensorInfo* source : weight.sources) digest.add(stored_data(*source));
    release_pages(weight);
  }
  return text_of(digest);
}

std::string digest_of(const Adapter& adapter) {
  Digest digest;
  for (const AdaptedModule& adapted : adapter.modules()) {
    digest.add(bytes_of(adapted.module.name)).add(std::bit_cast<std::uint64_t>(adapted.scale));
    digest.add(to_bytes(adapted.a)).add(to_bytes(adapted.b));
  }
  return text_of(digest);
}

std::string digest_of(std::span<const Example> examples) {
  Digest digest;
  for (const Example& example : examples) {
    digest.add(example.size());
    for (const Passage& passage : example) {
      digest.add(bytes_of(passage.tokens));
      for (const bool learned : passage.learned) digest.add(learned ? 1 : 0);
    }
  }
  return text_of(digest);
}

std::optional<std::string> find_difference(const Identity& saved, const Identity& given) {
  for (const auto& [name, value] : given) {
    const auto old = std::ranges::find(saved, name, &Setting::name);
    if (old != saved.end() && old->value == value) continue;
    if (old == saved.end() || !name.starts_with("--")) return fmt::format("{} is not the same", name);
    return fmt::format("{} was {}, and is now {}", name, old->value, value);
  }
  return std::nullopt;
}

}  // namespace treadle::train
