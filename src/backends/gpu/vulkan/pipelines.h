#pragma once

#include <memory>
#include <utility>

#include "backends/gpu/vulkan/queue.h"

namespace treadle::gpu::vulkan {

class Pipeline final : public Function {
 public:
  Pipeline(Queue& queue, Owned<VkPipeline> handle) : queue_(queue), handle_(std::move(handle)) {}
  ~Pipeline() override { queue_.settle(); }

  VkPipeline handle() const { return handle_.get(); }

 private:
  Queue& queue_;
  Owned<VkPipeline> handle_;
};

bool has_shader(const Variant& variant);

/// Its functions are Pipelines. Throws DeviceError if there is no shader.
std::unique_ptr<Module> make_module(Queue& queue, const Variant& variant, const Target& target);

}  // namespace treadle::gpu::vulkan
