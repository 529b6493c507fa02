#include "backends/gpu/opencl/command_buffer.h"

#include <algorithm>
#include <string_view>

namespace treadle::gpu::opencl {
namespace {

/// 0.9.0. The extension is provisional, and later versions changed its functions' parameters.
constexpr Count kDeclaredVersion = 9 << 12;

bool has_declared_version(Object device) {
  Size size = 0;
  // A device older than OpenCL 3.0 does not know this question.
  if (api().device_info(device, kExtensionVersions, 0, nullptr, &size) != kSuccess) return false;
  std::vector<NameVersion> extensions(size / sizeof(NameVersion));
  if (api().device_info(device, kExtensionVersions, size, extensions.data(), nullptr) != kSuccess) return false;
  return std::ranges::any_of(extensions, [](const NameVersion& extension) {
    return std::string_view(extension.name) == "cl_khr_command_buffer" && extension.version == kDeclaredVersion;
  });
}

}  // namespace

std::optional<CaptureApi> find_capture_api(Object platform, Object device) {
  if (!has_declared_version(device)) return std::nullopt;
  // Without simultaneous use, a replay would have to wait for the one before it.
  if ((device_value<Flags>(device, kCommandBufferFeatures) & kHasSimultaneousUse) == 0) return std::nullopt;
  if (device_value<Flags>(device, kCommandBufferQueueNeeds) != 0) return std::nullopt;
  return load_capture_api(platform);
}

CommandBuffer::CommandBuffer(const CaptureApi& functions, Object queue) : functions_(functions) {
  const Flags properties[] = {kCommandBufferFlags, kSimultaneousUse, 0};
  buffer_ = create("make a command buffer", functions_.create, 1, &queue, properties);
}

CommandBuffer::~CommandBuffer() {
  // PoCL frees a pending buffer later, and looks at its kernels after letting go of them, so ours must last longer.
  if (Object event = last_replay_.get()) api().wait_for_events(1, &event);
  functions_.release(buffer_);
}

template <class Record, class... Arguments>
void CommandBuffer::record(const char* action, Record function, Arguments... arguments) {
  // Only sync points order the commands of a buffer, whatever its queue.
  const SyncPoint* const before = last_command_ ? &*last_command_ : nullptr;
  SyncPoint point = 0;
  check(function(buffer_, nullptr, arguments..., before != nullptr ? 1 : 0, before, &point, nullptr), action);
  last_command_ = point;
}

void CommandBuffer::launch(const Dispatch& dispatch) {
  const OpenClFunction& function =
      *kernels_.emplace_back(static_cast<const OpenClFunction*>(dispatch.function)->twin());
  const Size group_size = function.group_size();
  const Size items = dispatch.groups * group_size;
  record("record a kernel", functions_.launch, nullptr, function.with_arguments(dispatch), 1, nullptr, &items,
         &group_size);
}

void CommandBuffer::copy(Region source, Region destination, std::int64_t bytes) {
  record("record a copy", functions_.copy, OpenClMemory::of(source), OpenClMemory::of(destination), source.offset,
         destination.offset, bytes);
}

void CommandBuffer::finalize() { check(functions_.finalize(buffer_), "finish a command buffer"); }

void CommandBuffer::replay() {
  Object event = nullptr;
  check(functions_.enqueue(0, nullptr, buffer_, 0, nullptr, &event), "replay a command buffer");
  last_replay_.reset(event);
}

}  // namespace treadle::gpu::opencl
