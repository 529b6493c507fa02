#include "backends/gpu/vulkan/pipelines.h"

#include <algorithm>
#include <array>

#include "backends/gpu/vulkan/exact_floats.h"
#include "backends/gpu/vulkan/glsl.h"
#include "backends/gpu/vulkan/shaders.h"
#include "base/fail.h"

namespace treadle::gpu::vulkan {
namespace {

const Shader* find_shader(const Variant& variant) {
  const auto shader = std::ranges::find(built_in_shaders(), to_string(without_constants(variant)), &Shader::variant);
  return shader == built_in_shaders().end() ? nullptr : &*shader;
}

/// Held to one width, Intel's compiler would take its widest, and spill registers.
constexpr VkFlags kWholeSubgroupsOfAnyWidth = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT |
                                              VK_PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT;

class ShaderModule final : public Module {
 public:
  ShaderModule(Queue& queue, const Shader& shader, const Variant& variant, const Target& target)
      : queue_(queue), shader_(shader), has_subgroups_(target.subgroups) {
    // Some size an array.
    constants_.fill(1);
    for (const Define& define : variant.defines) set(define.name, std::stoi(define.value));
    set("HAS_SUBGROUPS", target.subgroups);
    set("USES_BYTE_DOTS", target.byte_dots);
    set("CUTS_LOOPS", target.cuts_loops);

    const LogicalDevice& device = queue.device();
    const std::vector<std::uint32_t> words = with_exact_floats(shader.words);
    module_ = create(device.handle(), vk().CreateShaderModule, vk().DestroyShaderModule,
                     {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                      .codeSize = std::span(words).size_bytes(),
                      .pCode = words.data()},
                     "load a shader");
  }

  std::unique_ptr<Function> function(const std::string& name, int /*group_size*/) override {
    const auto* kernel = std::ranges::find(shader_.kernels, name);
    if (kernel == shader_.kernels.end()) fail<DeviceError>("{} has no kernel {}", shader_.variant, name);
    set("KERNEL_NUMBER", static_cast<std::int32_t>(kernel - shader_.kernels.begin()));

    std::array<VkSpecializationMapEntry, kConstants.size()> entries{};
    for (std::uint32_t id = 0; id < entries.size(); ++id) entries.at(id) = {id, 4 * id, 4};
    const VkSpecializationInfo values{entries.size(), entries.data(), sizeof(constants_), constants_.data()};
    const LogicalDevice& device = queue_.device();
    const VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                           .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                     .flags = has_subgroups_ ? kWholeSubgroupsOfAnyWidth : 0,
                                                     .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                     .module = module_.get(),
                                                     .pName = "main",
                                                     .pSpecializationInfo = &values},
                                           .layout = device.pipeline_layout()};
    VkPipeline handle = nullptr;
    check(vk().CreateComputePipelines(device.handle(), nullptr, 1, &info, nullptr, &handle), "compile a shader");
    return std::make_unique<Pipeline>(queue_, Owned<VkPipeline>(handle, {device.handle(), vk().DestroyPipeline}));
  }

 private:
  void set(std::string_view name, std::int32_t value) {
    if (const std::size_t id = id_of_constant(name); id < constants_.size()) constants_.at(id) = value;
  }

  Queue& queue_;
  const Shader& shader_;
  bool has_subgroups_;
  std::array<std::int32_t, kConstants.size()> constants_{};
  Owned<VkShaderModule> module_;
};

}  // namespace

bool has_shader(const Variant& variant) { return find_shader(variant) != nullptr; }

std::unique_ptr<Module> make_module(Queue& queue, const Variant& variant, const Target& target) {
  const Shader* shader = find_shader(variant);
  if (shader == nullptr) fail<DeviceError>("there is no shader for {}", to_string(variant));
  return std::make_unique<ShaderModule>(queue, *shader, variant, target);
}

}  // namespace treadle::gpu::vulkan
