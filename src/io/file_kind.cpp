#include "io/file_kind.h"

#include <algorithm>
#include <string>

#include "base/fail.h"

namespace treadle {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kBytesExamined = 256;

struct Description {
  std::string_view what;
  std::string_view advice;
};

Description describe(FileKind kind) {
  constexpr std::string_view kConvertCheckpoint =
      "Use the model's safetensors or GGUF files, or save it again with transformers' save_pretrained().";
  switch (kind) {
    case FileKind::empty:
      return {"empty", "Download or save it again."};
    case FileKind::lfs_pointer:
      return {"a Git LFS pointer", "Run `git lfs pull` in its repository to get the real file."};
    case FileKind::web_page:
      return {"a web page", "Download the file itself: on Hugging Face, its address has /resolve/ in place of /blob/."};
    case FileKind::zip:
      return {"a zip archive or a PyTorch checkpoint", kConvertCheckpoint};
    case FileKind::pickle:
      return {"a pickled PyTorch checkpoint", kConvertCheckpoint};
    case FileKind::gzip:
      return {"a gzip archive", "Unpack it first."};
    case FileKind::old_ggml:
      return {"in the GGML format that came before GGUF", "Download a GGUF file of the model."};
    case FileKind::json:
      return {"a JSON file", "If it belongs to a Hugging Face model, give that model's folder."};
    case FileKind::safetensors:
      return {"a safetensors file", "To use it as a model, give the folder that holds it and its config.json."};
    case FileKind::gguf:
      return {"a GGUF file", "Open it as one, by its own path."};
    case FileKind::unknown:
      break;
  }
  return {};
}

FileKind text_kind(std::string_view head) {
  if (head.starts_with("\xEF\xBB\xBF")) head.remove_prefix(3);
  head.remove_prefix(std::min(head.find_first_not_of(" \t\r\n"), head.size()));
  if (head.starts_with("version https://git-lfs")) return FileKind::lfs_pointer;
  if (head.size() < 2 || head.find('\0') != std::string_view::npos) return FileKind::unknown;
  if (head.starts_with('<')) return FileKind::web_page;
  return head.starts_with('{') ? FileKind::json : FileKind::unknown;
}

}  // namespace

FileKind file_kind(std::span<const std::byte> content) {
  const std::string_view head(reinterpret_cast<const char*>(content.data()), std::min(content.size(), kBytesExamined));
  if (head.empty()) return FileKind::empty;
  if (head.starts_with("GGUF")) return FileKind::gguf;
  // A safetensors file starts with the length of its header, which may look like any of the short signatures below.
  if (head.size() > 8 && head.substr(4, 5) == "\0\0\0\0{"sv) return FileKind::safetensors;
  if (head.starts_with("PK\x03\x04")) return FileKind::zip;
  if (head.starts_with("\x1F\x8B\x08")) return FileKind::gzip;
  if (head.starts_with("lmgg") || head.starts_with("fmgg") || head.starts_with("tjgg")) return FileKind::old_ggml;
  if (head.size() > 8 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) return FileKind::pickle;
  return text_kind(head);
}

void refuse_other_kind(FileKind expected, std::span<const std::byte> content, std::string_view source) {
  const FileKind kind = file_kind(content);
  if (kind == expected || kind == FileKind::unknown) return;
  const Description found = describe(kind);
  fail<FormatError>("{} is {}, not {}. {}", source, found.what, describe(expected).what, found.advice);
}

}  // namespace treadle
