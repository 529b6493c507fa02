// A step of the build. It writes each shader as N.comp, and shaders.cpp, which embeds the SPIR-V that glslc makes of
// them.

#include <fmt/format.h>

#include <cstdio>
#include <filesystem>

#include "backends/gpu/format_variant.h"
#include "backends/gpu/vulkan/glsl.h"
#include "base/output_file.h"

namespace treadle::gpu::vulkan {
namespace {

constexpr std::string_view kEmbedder = R"(#include "backends/gpu/vulkan/shaders.h"

#define EMBED(n, file) \
  extern "C" [[gnu::visibility("hidden")]] const std::uint32_t treadle_spirv_##n[], treadle_spirv_end_##n[]; \
  asm(".pushsection .rodata; .balign 4; treadle_spirv_" #n ": .incbin \"" file "\"; treadle_spirv_end_" #n ": .popsection");
#define WORDS(n) {{treadle_spirv_##n, treadle_spirv_end_##n}}

{}
std::span<const treadle::gpu::vulkan::Shader> treadle::gpu::vulkan::built_in_shaders() {{
  static const Shader kShaders[] = {{{}}};
  return kShaders;
}}
)";

std::vector<Variant> all_variants() {
  std::vector<Variant> variants;
  for (const std::string_view file : {"activate.cl",       "adamw_step.cl",
                                      "attention.cl",      "attention_sequences.cl",
                                      "binary.cl",         "causal_conv.cl",
                                      "convolution.cl",    "copy.cl",
                                      "create.cl",         "cumsum.cl",
                                      "encode.cl",         "experts.cl",
                                      "image.cl",          "indexed.cl",
                                      "lstm.cl",           "matmul.cl",
                                      "norm.cl",           "paged_attention.cl",
                                      "paged_decoding.cl", "peak.cl",
                                      "reduce.cl",         "rope.cl",
                                      "slot_conv.cl",      "softmax.cl",
                                      "sort.cl",           "staging.cl",
                                      "sum_of_parts.cl",   "unary.cl",
                                      "write_cache.cl"}) {
    variants.push_back({file});
  }
  for (const std::string_view file : {"slot_scan.cl", "state_scan.cl"}) {
    for (const int keys : {4, 8, 16}) variants.push_back({file, {{"KEYS_EACH", keys}}});
  }
  for (const DType dtype : all_dtypes()) {
    if ((is_integer(dtype) && dtype != DType::i8) || !has_unpacker(dtype)) continue;
    if (is_quantized(dtype)) variants.push_back(format_variant(dtype, 0));
    for (const int tokens : {kFewTokens, kTileTokens}) variants.push_back(format_variant(dtype, tokens));
  }
  return variants;
}

void write_shaders(const std::filesystem::path& folder) {
  std::filesystem::remove_all(folder);
  std::filesystem::create_directories(folder);
  std::string binaries;
  std::string entries;
  int number = 0;
  for (const Variant& variant : all_variants()) {
    const Glsl glsl = to_glsl(variant);
    write_file(folder / fmt::format("{}.comp", number), glsl.text);
    binaries += fmt::format("EMBED({}, \"{}/{}.comp.spv\")\n", number, folder.string(), number);
    entries += fmt::format("{{\"{}\", {{\"{}\"}}, WORDS({})}},\n", to_string(variant),
                           fmt::join(glsl.kernels, "\", \""), number);
    ++number;
  }
  write_file(folder / "shaders.cpp", fmt::format(kEmbedder, binaries, entries));
}

}  // namespace
}  // namespace treadle::gpu::vulkan

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw std::invalid_argument("usage: write_shaders FOLDER");
    treadle::gpu::vulkan::write_shaders(argv[1]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
