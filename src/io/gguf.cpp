#include "io/gguf.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <system_error>

#include "base/fail.h"
#include "base/files.h"
#include "base/mapped_file.h"
#include "base/sizes.h"
#include "io/file_kind.h"
#include "io/gguf_format.h"

namespace treadle {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxArrayDepth = 8;
constexpr std::uint64_t kMaxKeys = 1U << 16U;
constexpr std::uint64_t kMaxTensors = 1U << 20U;
constexpr std::size_t kMaxNameBytes = 65535;

/// One file, which is all of a model unless that is split.
struct Part {
  GgufMetadata metadata;
  std::vector<TensorInfo> tensors;
};

/// Reads a header from front to back. Nothing is allocated for a count until the file has shown that it holds the
/// items.
class HeaderReader {
 public:
  explicit HeaderReader(const fs::path& path)
      : file_(std::make_shared<const MappedFile>(path)), source_(display_name(path)), rest_(file_->bytes()) {}

  Part read() {
    read_signature();
    const auto tensor_count = number<std::uint64_t>();
    const auto key_count = number<std::uint64_t>();
    if (tensor_count > kMaxTensors || key_count > kMaxKeys) {
      fail<LimitError>("{} claims {} tensors and {} keys, past the limits of {} and {}. It is probably damaged.",
                       source_, tensor_count, key_count, kMaxTensors, kMaxKeys);
    }
    Part part{GgufMetadata(source_)};
    for (std::uint64_t i = 0; i < key_count; ++i) read_entry(part.metadata);
    const std::int64_t alignment = gguf::alignment(part.metadata);
    for (std::uint64_t i = 0; i < tensor_count; ++i) part.tensors.push_back(read_tensor(alignment));

    const std::int64_t header_bytes = file_->size() - std::ssize(rest_);
    for (TensorInfo& tensor : part.tensors) tensor.offset += round_up(header_bytes, alignment);
    // The bulk of a header is the vocabulary, which not every caller reads.
    file_->evict(0, header_bytes);
    return part;
  }

 private:
  void read_signature() {
    refuse_other_kind(FileKind::gguf, rest_, source_);
    if (!gguf::kMagic.starts_with(gguf::as_text(rest_).substr(0, gguf::kMagic.size()))) {
      fail<FormatError>("{} is not a GGUF file: it starts with \"{}\". Give a .gguf file or a model's folder.", source_,
                        printable(gguf::as_text(rest_), 16));
    }
    skip(gguf::kMagic.size());
    const auto version = number<std::uint32_t>();
    if (version != 0 && (version & 0xFFFFU) == 0) {
      fail<UnsupportedError>("{} is a big-endian GGUF file. Download the little-endian one.", source_);
    }
    if (version != 2 && version != gguf::kVersion) {
      fail<UnsupportedError>("{} is GGUF version {}, but treadle reads versions 2 and 3", source_, version);
    }
  }

  void read_entry(GgufMetadata& metadata) {
    const std::string_view key = read_name("key");
    if (metadata.contains(key)) damaged("appears twice");
    GgufValue value{.type = value_type(), .owner = file_};
    std::uint64_t count = 1;
    if (value.type == GgufType::array) {
      value.is_array = true;
      value.type = value_type();
      count = number<std::uint64_t>();
    }
    const std::span<const std::byte> start = rest_;
    skip_values(value.type, count, 1);
    value.count = static_cast<std::int64_t>(count);
    value.encoded = start.first(start.size() - rest_.size());
    metadata.set(key, value);
  }

  void skip_values(GgufType type, std::uint64_t count, int depth) {
    if (const auto size = static_cast<std::uint64_t>(gguf::fixed_size(type)); size != 0) {
      if (count > rest_.size() / size) cut_short();
      skip(count * size);
    } else if (type == GgufType::string) {
      for (std::uint64_t i = 0; i < count; ++i) skip(number<std::uint64_t>());
    } else {
      if (depth == kMaxArrayDepth) {
        fail<LimitError>("{}: {} nests arrays deeper than the limit of {}", source_, subject_, kMaxArrayDepth);
      }
      for (std::uint64_t i = 0; i < count; ++i) {
        const GgufType inner = value_type();
        skip_values(inner, number<std::uint64_t>(), depth + 1);
      }
    }
  }

  /// The offset is left relative to the start of the data.
  TensorInfo read_tensor(std::int64_t alignment) {
    TensorInfo tensor{.name = std::string(read_name("tensor")), .file = file_};
    const auto rank = number<std::uint32_t>();
    if (rank > kMaxRank) damaged(fmt::format("has {} axes", rank));
    std::vector<std::int64_t> sizes(rank);
    for (std::int64_t& size : sizes) size = number<std::int64_t>();
    const std::int64_t width = sizes.empty() ? 1 : sizes.front();
    std::ranges::reverse(sizes);
    tensor.shape = Shape(sizes);

    const gguf::TensorType& type = tensor_type();
    tensor.dtype = gguf::dtype_of(type);
    tensor.type_name = type.name;
    const std::optional<std::int64_t> count = plausible_count(tensor.shape);
    if (!count) damaged(fmt::format("has the impossible shape {}", to_string(tensor.shape)));
    if (width % type.block_size != 0) {
      damaged(fmt::format("has rows of {}, but {} comes in blocks of {}", width, type.name, type.block_size));
    }
    tensor.bytes = *count / type.block_size * type.block_bytes;

    tensor.offset = number<std::int64_t>();
    if (tensor.offset < 0 || tensor.offset > std::numeric_limits<std::int64_t>::max() / 2) {
      damaged(fmt::format("has the impossible offset {}", tensor.offset));
    }
    if (tensor.offset % alignment != 0) {
      damaged(fmt::format("has the offset {}, which is not a multiple of {}", tensor.offset, alignment));
    }
    return tensor;
  }

  const gguf::TensorType& tensor_type() {
    const auto id = number<std::uint32_t>();
    const gguf::TensorType* type = gguf::find_tensor_type(id);
    if (type == nullptr || type->block_size == 0) {
      fail<UnsupportedError>("{}: {} has type id {} ({}), which treadle cannot read. Use another quantisation.",
                             source_, subject_, id, type != nullptr ? type->name : "unknown");
    }
    return *type;
  }

  GgufType value_type() {
    const auto id = number<std::uint32_t>();
    if (id > static_cast<std::uint32_t>(GgufType::f64)) damaged(fmt::format("has the unknown value type {}", id));
    return static_cast<GgufType>(id);
  }

  /// Also makes the named thing the subject of later errors.
  std::string_view read_name(std::string_view kind) {
    subject_ = fmt::format("the name of a {}", kind);
    const auto length = number<std::uint64_t>();
    if (length > kMaxNameBytes) damaged(fmt::format("has {} bytes", length));
    const std::string_view text = gguf::as_text(skip(length));
    subject_ = fmt::format("{} {}", kind, printable(text));
    return text;
  }

  template <class T>
  T number() {
    if (rest_.size() < sizeof(T)) cut_short();
    return gguf::take<T>(rest_);
  }

  std::span<const std::byte> skip(std::uint64_t bytes) {
    if (bytes > rest_.size()) cut_short();
    const std::span<const std::byte> skipped = rest_.first(bytes);
    rest_ = rest_.subspan(bytes);
    return skipped;
  }

  [[noreturn]] void cut_short() const {
    fail<FormatError>("{} is cut short: it ends at byte {}, inside {}. Download it again.", source_, file_->size(),
                      subject_);
  }

  [[noreturn]] void damaged(std::string_view fault) const {
    fail<FormatError>("{} is damaged: {} {}. Download it again.", source_, subject_, fault);
  }

  std::shared_ptr<const MappedFile> file_;
  std::string source_;
  std::span<const std::byte> rest_;
  std::string subject_ = "the header";
};

int part_count(const Part& part) { return std::max(part.metadata.get_or("split.count", 1), 1); }

Part read_sibling(const fs::path& path, int index, int count) {
  if (std::error_code error; !fs::exists(path, error)) {
    fail<FileError>("{} is missing: it is part {} of {} of a split model. Download it into the same folder.",
                    display_name(path), index + 1, count);
  }
  Part part = HeaderReader(path).read();
  const int stated_index = part.metadata.get_or("split.no", 0);
  if (stated_index != index || part_count(part) != count) {
    fail<FormatError>("{} says that it is part {} of {}. Give each part its original name.", display_name(path),
                      std::int64_t{stated_index} + 1, part_count(part));
  }
  return part;
}

Part read_all_parts(const fs::path& path, int count) {
  const std::vector<std::string> names = gguf_part_names(path.filename().native());
  if (std::ssize(names) != count) {
    fail<FormatError>("{} is one of {} parts, which are found by names such as NAME-00001-of-{:05}.gguf. Rename it.",
                      display_name(path), count, count);
  }
  Part whole = read_sibling(path.parent_path() / names.front(), 0, count);
  for (int i = 1; i < count; ++i) {
    Part part = read_sibling(path.parent_path() / names[static_cast<std::size_t>(i)], i, count);
    std::ranges::move(part.tensors, std::back_inserter(whole.tensors));
  }
  const auto stated = whole.metadata.get_or<std::int64_t>("split.tensors.count", std::ssize(whole.tensors));
  if (stated != std::ssize(whole.tensors)) {
    fail<FormatError>("the parts of {} hold {} tensors, not {}, so they do not belong together. Download them again.",
                      display_name(path), whole.tensors.size(), stated);
  }
  return whole;
}

/// The value of a run of decimal digits, or 0.
unsigned parse_digits(std::string_view text) {
  unsigned value = 0;
  return std::from_chars(text.data(), text.data() + text.size(), value).ptr == text.data() + text.size() ? value : 0;
}

}  // namespace

GgufFile open_gguf(const fs::path& path) {
  Part part = HeaderReader(path).read();
  if (part_count(part) > 1) part = read_all_parts(path, part_count(part));
  return {TensorFile(display_name(path), std::move(part.tensors)), std::move(part.metadata)};
}

std::vector<std::string> gguf_part_names(std::string_view name) {
  constexpr std::size_t kSuffixLength = std::string_view("-00001-of-00003.gguf").size();
  if (name.size() < kSuffixLength) return {std::string(name)};
  const std::string_view stem = name.substr(0, name.size() - kSuffixLength);
  const unsigned number = parse_digits(name.substr(stem.size() + 1, 5));
  const unsigned count = parse_digits(name.substr(stem.size() + 10, 5));
  const auto part_name = [&](unsigned part) { return fmt::format("{}-{:05}-of-{:05}.gguf", stem, part, count); };
  if (number < 1 || number > count || name != part_name(number)) return {std::string(name)};

  std::vector<std::string> names;
  for (unsigned part = 1; part <= count; ++part) names.push_back(part_name(part));
  return names;
}

}  // namespace treadle
