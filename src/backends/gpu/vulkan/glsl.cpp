#include "backends/gpu/vulkan/glsl.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <utility>

namespace treadle::gpu::vulkan {
namespace {

constexpr std::size_t kNowhere = std::string::npos;

constexpr std::string_view kHeading = R"(#version 460
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_spirv_intrinsics : require
#extension GL_GOOGLE_cpp_style_line_directive : require
#extension GL_KHR_shader_subgroup_shuffle : require
)";

bool is_in_name(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

std::string name_from(std::string_view line, std::size_t start) {
  return {line.begin() + start, std::find_if_not(line.begin() + start, line.end(), is_in_name)};
}

std::size_t start_of_name(std::string_view line, std::size_t end) {
  while (end > 0 && is_in_name(line[end - 1])) --end;
  return end;
}

bool starts_kernel(std::string_view line) { return line.starts_with("KERNEL ") || line.starts_with("EARLY_KERNEL "); }

/// Rewrites assembled text line by line, and keeps the lines' numbers.
class Translator {
 public:
  void add(std::string line) {
    line.resize(std::min(line.size(), line.find("//")));
    if (line.starts_with("FUNCTION ") || starts_kernel(line)) function_start_ = result_.text.size();
    if (!line.starts_with("#line")) {
      rewrite_types(line);
      rewrite_signature(line);
      rewrite_shared(line);
      rewrite_pointers(line);
    }
    result_.text += line + '\n';
  }

  Glsl finish() {
    result_.text += "void main() {\n";
    for (std::size_t number = 0; number < result_.kernels.size(); ++number) {
      result_.text += fmt::format("  if (KERNEL_NUMBER == {}) {}();\n", number, result_.kernels[number]);
    }
    result_.text += "  if (CUTS_LOOPS) check_loops();\n}\n";
    return result_;
  }

 private:
  /// An enum becomes constants, a typedef a macro, and a call's struct gets a block of its own.
  void rewrite_types(std::string& line) {
    if (line.starts_with("typedef ")) {
      const std::size_t name = start_of_name(line, line.size() - 1);
      line = fmt::format("#define {} {}", name_from(line, name), name_from(line, line.find(' ') + 1));
    } else if (line.starts_with("struct ") && line.ends_with("Call {")) {
      call_ = name_from(line, line.find(' ') + 1);
    } else if (line == "};" && !call_.empty()) {
      line += fmt::format(" AS_CALL({})", std::exchange(call_, ""));
    } else if (line.starts_with("enum ")) {
      next_enumerator_ = "0";
      line.erase(0, line.find('{') + 1);
    }
    if (!next_enumerator_.empty()) line = constants_from(line);
  }

  std::string constants_from(std::string_view enumerators) {
    std::string constants;
    for (std::size_t start = 0; (start = enumerators.find_first_not_of(" ,};", start)) != kNowhere;) {
      const std::string_view whole = enumerators.substr(start, enumerators.find_first_of(",}", start) - start);
      const std::string name = name_from(whole, 0);
      const std::size_t equals = whole.find('=');
      const std::string_view value = equals == kNowhere ? next_enumerator_ : whole.substr(equals + 1);
      constants += fmt::format("const int {} = {}; ", name, value);
      next_enumerator_ = name + " + 1";
      start += whole.size();
    }
    if (enumerators.ends_with("};")) next_enumerator_.clear();
    return constants;
  }

  /// A kernel's parameters become its first declaration.
  void rewrite_signature(std::string& line) {
    is_in_signature_ = is_in_signature_ || starts_kernel(line);
    if (const std::size_t end = line.find(") {"); is_in_signature_ && end != kNowhere) {
      line.replace(end, 3, ";");
      is_in_signature_ = false;
    }
    if (starts_kernel(line)) {
      const std::size_t parenthesis = line.find('(');
      result_.kernels.push_back(name_from(line, start_of_name(line, parenthesis)));
      line.replace(parenthesis, 1, "() { const u64 ");
    }
  }

  /// Shared memory is declared outside any function. A struct that functions take leaves an int behind, to be passed.
  void rewrite_shared(std::string& line) {
    for (std::size_t start = 0; (start = line.find("LOCAL ")) != kNowhere;) {
      const std::size_t star = line.find("* ", start);
      const std::string name = name_from(line, star + 2);
      if (passed_.insert(name).second) {
        declare(fmt::format("{} shared_{};", name_from(line, start_of_name(line, star)), name));
      }
      line.replace(start, star + 1 - start, "const int");
    }
    if (constexpr std::string_view start = "  SHARED "; line.starts_with(start)) {
      const std::string name = name_from(line, line.find(' ', start.size()) + 1);
      if (!passed_.contains(name)) declare(line.substr(start.size()));
      line = passed_.contains(name) ? fmt::format("const int {} = 0;", name) : "";
    }
    for (const std::string& name : passed_) {
      for (std::size_t at = 0; (at = line.find(name, at)) != kNowhere; at += name.size()) {
        const std::string_view rest = std::string_view(line).substr(at + name.size());
        if (start_of_name(line, at) == at && (rest.starts_with('.') || rest.starts_with("->"))) {
          line.insert(at, "shared_");
        }
      }
    }
  }

  void declare(std::string_view variable) { result_.text.insert(function_start_, fmt::format("shared {} ", variable)); }

  /// It relies on clang-format, which puts a space after a binary operator and after a pointer's type, and on no other.
  static void rewrite_pointers(std::string& line) {
    for (std::size_t at = 1; at + 1 < line.size(); ++at) {
      const char before = line[at - 1];
      const char after = line[at + 1];
      if (line[at] == '-' && after == '>') {
        line.replace(at, 2, ".");
      } else if ((line[at] == '*' || line[at] == '&') && (before == ' ' || before == '(') && is_in_name(after)) {
        line.erase(at, 1);
      } else if (line[at] == '*' && is_in_name(before) && after == ' ') {
        line.erase(at, 1);
        const std::size_t type = start_of_name(line, at);
        if (!std::string_view(line).substr(0, type).ends_with("const ")) line.insert(type, "inout ");
      }
    }
  }

  Glsl result_;
  std::size_t function_start_ = 0;
  bool is_in_signature_ = false;
  /// Each is empty outside a call's struct, or an enum.
  std::string call_;
  std::string next_enumerator_;
  /// The names of the structs in shared memory that functions take.
  std::set<std::string> passed_;
};

}  // namespace

Glsl to_glsl(const Variant& variant) {
  Translator translator;
  for (std::size_t id = 0; id < kConstants.size(); ++id) {
    translator.add(
        fmt::format("layout(constant_id = {0}) const {1} {2} = {1}(1);", id, kConstants[id].type, kConstants[id].name));
  }
  const std::string text = assemble(without_constants(variant), {.language = Language::glsl, .byte_dots = true});
  for (std::size_t start = 0, end = 0; (end = text.find('\n', start)) != kNowhere; start = end + 1) {
    translator.add(text.substr(start, end - start));
  }
  Glsl glsl = translator.finish();
  glsl.text.insert(0, kHeading);
  return glsl;
}

}  // namespace treadle::gpu::vulkan
