#include "backends/gpu/gpu_device.h"

#include <fmt/core.h>

#include <utility>

#include "backends/gpu/channel.h"
#include "backends/gpu/gpu_kernel.h"
#include "backends/gpu/launch_queue.h"
#include "backends/gpu/packing.h"
#include "backends/gpu/recording.h"
#include "backends/gpu/steps.h"
#include "core/apply.h"
#include "core/launch_watch.h"

namespace treadle::gpu {
namespace {

std::vector<std::string> features_of(const Runtime& runtime) {
  const Target& target = runtime.target;
  const int width = runtime.driver->info().subgroup_width;
  std::vector<std::string> features = {std::string(runtime.replay_mode()),
                                       fmt::format("pool: {}", runtime.pool->name()),
                                       fmt::format("{}subgroups of {} lanes", target.subgroups ? "" : "emulated ",
                                                   target.subgroups && width > 0 ? width : target.lanes)};
  if (target.byte_dots) features.emplace_back("int8 dot products");
  if (target.matrix_cores) features.emplace_back("matrix cores");
  if (target.blas) features.emplace_back("BLAS");
  if (target.overlaps) features.emplace_back("overlapping kernels");
  if (target.repacks) features.emplace_back("repacked weights");
  return features;
}

class GpuDevice final : public Device, public Peer {
 public:
  explicit GpuDevice(std::shared_ptr<Runtime> runtime)
      : Peer(runtime), runtime_(std::move(runtime)), queue_(runtime_) {}

  DeviceInfo describe() const override {
    const std::scoped_lock lock(runtime_->mutex);
    const DriverInfo& info = runtime_->driver->info();
    return {info.name, info.description, info.memory_bytes, runtime_->pool->free_bytes(), features_of(*runtime_)};
  }

  bool uses_host_memory() const override { return false; }

  std::shared_ptr<Buffer> allocate(std::int64_t bytes, MemoryUse /*use*/) override {
    return std::make_shared<DeviceBuffer>(runtime_, bytes);
  }

  void upload(std::span<const std::byte> bytes, Address destination) override {
    note_upload(std::ssize(bytes));
    const std::scoped_lock lock(runtime_->mutex);
    if (!bytes.empty()) runtime_->driver->upload(bytes, region_of(destination));
  }

  void download(Address source, std::span<std::byte> bytes) override {
    const std::scoped_lock lock(runtime_->mutex);
    if (!bytes.empty()) runtime_->driver->download(region_of(source), bytes);
  }

  std::int64_t packed_bytes(DType dtype, const Shape& shape) const override {
    return gpu::packed_bytes(dtype, shape, runtime_->target);
  }

  std::optional<std::string> refusal(const NodeSpec& spec) const override { return recipe(spec).refusal(); }

  std::unique_ptr<Kernel> prepare(const NodeSpec& spec) override {
    return std::make_unique<GpuKernel>(runtime_, spec, recipe(spec));
  }

  void run(std::span<const Launch> launches) override {
    const std::scoped_lock lock(runtime_->mutex);
    queue_.queue(launches);
    queue_.report_faults(launches);
  }

  std::unique_ptr<Recording> record(std::span<const Launch> launches) override {
    return make_recording(runtime_, launches);
  }

  void finish() override {
    const std::scoped_lock lock(runtime_->mutex);
    runtime_->driver->finish();
  }

 private:
  Recipe recipe(const NodeSpec& spec) const {
    Recipe recipe = writes_nothing(spec) ? Recipe(runtime_->target) : recipe_for(spec, runtime_->target);
    for (const Recipe::Command& command : recipe.commands()) {
      const auto* launch = std::get_if<Recipe::Launch>(&command);
      if (launch != nullptr && !runtime_->driver->offers(launch->variant))
        recipe.refuse("it has no kernel for this op");
    }
    return recipe;
  }

  std::shared_ptr<Runtime> runtime_;
  LaunchQueue queue_;
};

}  // namespace

std::unique_ptr<Device> make_gpu_device(std::unique_ptr<Driver> driver, const Settings& settings) {
  return std::make_unique<GpuDevice>(std::make_shared<Runtime>(std::move(driver), settings));
}

}  // namespace treadle::gpu
