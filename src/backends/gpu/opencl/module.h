#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "backends/gpu/driver.h"
#include "backends/gpu/opencl/objects.h"

namespace treadle::gpu::opencl {

class OpenClMemory final : public Memory {
 public:
  explicit OpenClMemory(Object buffer) : buffer_(buffer) {}
  static Object of(Region region) { return static_cast<const OpenClMemory*>(region.memory)->buffer_.get(); }

 private:
  Owned<&Api::release_buffer> buffer_;
};

class OpenClFunction final : public Function {
 public:
  OpenClFunction(Object program, std::string name, int group_size);

  Size group_size() const { return group_size_; }

  /// The kernel object, holding the dispatch's arguments until the next call.
  Object with_arguments(const Dispatch& dispatch) const;

  /// The same kernel, with arguments of its own.
  std::unique_ptr<OpenClFunction> twin() const {
    return std::make_unique<OpenClFunction>(program_, name_, group_size_);
  }

 private:
  Object program_;
  std::string name_;
  Size group_size_;
  Owned<&Api::release_kernel> kernel_;
};

std::string build_options(Object device);

std::unique_ptr<Module> compile_module(Object context, Object device, const std::string& source);
std::unique_ptr<Module> load_module(Object context, Object device, std::span<const std::byte> binary);

}  // namespace treadle::gpu::opencl
