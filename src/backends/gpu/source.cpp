#include "backends/gpu/source.h"

#include <algorithm>
#include <set>

#include "backends/gpu/embedded.h"
#include "base/ascii.h"
#include "base/fail.h"
#include "treadle/dtype.h"

namespace treadle::gpu {
namespace {

constexpr std::string_view kKernels = "backends/gpu/kernels/";
constexpr std::string_view kVulkanKernels = "backends/gpu/vulkan/kernels/";

std::string_view name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

const EmbeddedFile* find_file(std::string_view path) {
  const auto file = std::ranges::find(embedded_files(), path, &EmbeddedFile::path);
  return file == embedded_files().end() ? nullptr : &*file;
}

/// Lines that only the host's compiler needs of a shared header.
bool is_for_the_host(std::string_view line) {
  const std::string_view starts[] = {"#pragma once", "#include <", "namespace ", "}  // namespace", "using "};
  return std::ranges::any_of(starts, [&](std::string_view start) { return line.starts_with(start); });
}

/// Joins files into one text that is both C and C++, or nearly GLSL, with the lines numbered as in the files.
class Assembler {
 public:
  explicit Assembler(Language language) : is_glsl_(language == Language::glsl) {}

  void define(const Define& define) { text_ += fmt::format("#define {} {}\n", define.name, define.value); }

  /// A file is included once, at its first mention, even under a condition that is false.
  void include(std::string_view path) {
    const EmbeddedFile* file = is_glsl_ ? find_file(fmt::format("{}{}", kVulkanKernels, name_of(path))) : nullptr;
    if (file == nullptr) file = find_file(path);
    if (file == nullptr) fail<DeviceError>("there is no kernel source {}", path);
    if (!included_.insert(file->path).second) return;

    number_from(1, file->path);
    std::string_view rest = file->text;
    for (int number = 1; !rest.empty(); ++number) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(line.size() + 1, rest.size()));
      if (constexpr std::string_view start = "#include \""; line.starts_with(start)) {
        include(line.substr(start.size(), line.rfind('"') - start.size()));
        number_from(number + 1, file->path);
      } else {
        add(line);
      }
    }
  }

  const std::string& text() const { return text_; }

 private:
  void number_from(int number, std::string_view path) { text_ += fmt::format("#line {} \"{}\"\n", number, path); }

  void add(std::string_view line) {
    // In C, a struct's name is not yet a type.
    if (constexpr std::string_view start = "struct "; !is_glsl_ && line.starts_with(start) && line.ends_with(" {")) {
      text_ += fmt::format("typedef struct {0} {0}; ", line.substr(start.size(), line.size() - start.size() - 2));
    }
    if (!is_for_the_host(line)) text_ += line;
    is_in_signature_ = is_in_signature_ || line.starts_with("KERNEL ");
    if (const std::size_t brace = line.find('{'); is_in_signature_ && brace != std::string_view::npos) {
      text_.insert(text_.size() - line.size() + brace + 1, " AWAIT_EARLIER();");
      is_in_signature_ = false;
    }
    text_ += '\n';
  }

  bool is_glsl_;
  std::string text_;
  std::set<std::string_view> included_;
  bool is_in_signature_ = false;
};

std::string_view dialect_of(Language language) {
  if (language == Language::opencl) return "dialect_opencl.cl";
  if (language == Language::glsl) return "dialect_glsl.cl";
  return language == Language::cuda ? "dialect_cuda.cl" : "dialect_hip.cl";
}

}  // namespace

std::string to_string(const Variant& variant) {
  std::string text = fmt::format("{} GROUP_SIZE={}", variant.file, variant.group_size);
  for (const Define& define : variant.defines) text += fmt::format(" {}={}", define.name, define.value);
  return text;
}

std::string assemble(const Variant& variant, const Target& target) {
  Assembler assembler(target.language);
  assembler.define({"GROUP_SIZE", variant.group_size});
  assembler.define({"LANES", target.lanes});
  if (target.language != Language::glsl) assembler.define({"HAS_SUBGROUPS", target.subgroups});
  assembler.define({"HAS_BYTE_DOTS", target.byte_dots});
  assembler.define({"HAS_MATRIX_CORES", target.matrix_cores});
  assembler.define({"HAS_OVERLAP", target.overlaps});
  assembler.define({"SHARED_BYTES", target.shared_bytes});
  for (const DType dtype : all_dtypes())
    assembler.define({"DTYPE_" + upper_case(name(dtype)), static_cast<int>(dtype)});
  for (const Define& define : variant.defines) assembler.define(define);
  for (const std::string_view file : {dialect_of(target.language), std::string_view("dialect.cl"), variant.file}) {
    assembler.include(fmt::format("{}{}", kKernels, file));
  }
  if (target.language == Language::glsl) assembler.include("loop_check.cl");
  return assembler.text();
}

}  // namespace treadle::gpu
