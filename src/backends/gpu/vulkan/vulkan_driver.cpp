#include "backends/gpu/vulkan/vulkan_driver.h"

#include <algorithm>
#include <array>

#include "backends/gpu/vulkan/pipelines.h"
#include "base/fail.h"

namespace treadle::gpu {
namespace vulkan {
namespace {

class VulkanMemory final : public Memory {
 public:
  VulkanMemory(Queue& queue, std::int64_t bytes)
      : queue_(queue),
        allocation_(queue.device(), bytes + kAlignment, Allocation::Place::device),
        start_(-allocation_.address() % kAlignment) {}

  ~VulkanMemory() override { queue_.settle(); }

  static Spot spot_of(Region region) {
    const auto& memory = static_cast<const VulkanMemory&>(*region.memory);
    return {memory.allocation_.buffer(), memory.start_ + region.offset};
  }

  /// 0 for an absent operand.
  static VkDeviceAddress address_of(Region region) {
    if (region.offset < 0) return 0;
    return static_cast<const VulkanMemory&>(*region.memory).allocation_.address() + spot_of(region).offset;
  }

 private:
  Queue& queue_;
  Allocation allocation_;
  VkDeviceSize start_;
};

/// A value of a device's timeline semaphore.
struct VulkanEvent final : Event {
  const LogicalDevice* device = nullptr;
  std::uint64_t value = 0;
};

class VulkanDriver final : public Driver {
 public:
  VulkanDriver(const Chip& chip, int index) : info_(chip.info), device_(chip), queue_(device_) {
    info_.name = fmt::format("vulkan:{}", index);
  }

  const DriverInfo& info() const override { return info_; }

  std::unique_ptr<Memory> allocate(std::int64_t bytes) override {
    return std::make_unique<VulkanMemory>(queue_, bytes);
  }

  bool offers(const Variant& variant) const override { return has_shader(variant); }

  std::unique_ptr<Module> built_in(const Variant& variant, const Target& target) override {
    return make_module(queue_, variant, target);
  }

  void launch(const Dispatch& dispatch) override {
    std::array<VkDeviceAddress, Dispatch::kMaxRegions> operands{};
    std::ranges::transform(dispatch.regions, operands.begin(), VulkanMemory::address_of);
    next(Commands::kLaunchBytes).launch(static_cast<const Pipeline&>(*dispatch.function).handle(), operands, dispatch);
  }

  void copy(Region source, Region destination, std::int64_t bytes) override {
    next(0).copy(VulkanMemory::spot_of(source), VulkanMemory::spot_of(destination), bytes);
  }

  void upload(std::span<const std::byte> bytes, Region destination) override {
    for (std::int64_t done = 0; done < std::ssize(bytes); done += Queue::kStagedBytes) {
      const std::int64_t count = std::min(Queue::kStagedBytes, std::ssize(bytes) - done);
      queue_.next(count).upload(bytes.subspan(done, count), VulkanMemory::spot_of(destination + done));
    }
  }

  void download(Region source, std::span<std::byte> bytes) override {
    for (std::int64_t done = 0; done < std::ssize(bytes); done += Queue::kStagedBytes) {
      const std::int64_t count = std::min(Queue::kStagedBytes, std::ssize(bytes) - done);
      const std::byte* staged = queue_.next(count).download(VulkanMemory::spot_of(source + done), count);
      queue_.finish();
      std::copy_n(staged, count, bytes.begin() + done);
    }
  }

  void finish() override { queue_.finish(); }

  void begin_capture() override { capture_ = std::make_unique<Recorded>(queue_); }

  std::unique_ptr<Capture> end_capture() override {
    std::unique_ptr<Recorded> capture = std::move(capture_);
    capture->end();
    return capture;
  }

  /// Without external handles, one device cannot read another's memory.
  bool reaches(Driver& peer) override { return &peer == this; }

  std::unique_ptr<Event> make_event() override { return std::make_unique<VulkanEvent>(); }

  void signal(Event& event) override {
    queue_.flush();
    static_cast<VulkanEvent&>(event).device = &device_;
    static_cast<VulkanEvent&>(event).value = device_.last_submitted();
  }

  /// Nor can its queue wait for another's semaphore, so the host does.
  void wait(const Event& event) override {
    const auto& point = static_cast<const VulkanEvent&>(event);
    if (point.device != nullptr && point.device != &device_)
      check(point.device->wait(point.value), "wait for an event");
  }

  void copy_from(Driver& /*peer*/, Region source, Region destination, std::int64_t bytes) override {
    copy(source, destination, bytes);
  }

 private:
  Commands& next(std::int64_t bytes) { return capture_ != nullptr ? capture_->next(bytes) : queue_.next(bytes); }

  DriverInfo info_;
  LogicalDevice device_;
  Queue queue_;
  /// The one under way.
  std::unique_ptr<Recorded> capture_;
};

int count_devices() { return static_cast<int>(find_chips().size()); }

std::unique_ptr<Driver> open(int index) { return std::make_unique<VulkanDriver>(find_chips().at(index), index); }

}  // namespace
}  // namespace vulkan

const Vendor kVulkan{"vulkan", vulkan::count_devices, vulkan::open};

}  // namespace treadle::gpu
