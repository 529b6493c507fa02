#include "backends/gpu/opencl/opencl_driver.h"

#include <map>
#include <mutex>
#include <utility>

#include "backends/gpu/opencl/command_buffer.h"
#include "base/fail.h"

namespace treadle::gpu {
namespace opencl {
namespace {

struct Place {
  Object platform;
  Object device;
};

template <class List, class... Arguments>
std::vector<Object> objects_of(List list, Arguments... arguments) {
  Count count = 0;
  // Finding none is reported as an error.
  if (list(arguments..., 0, nullptr, &count) != kSuccess || count == 0) return {};
  std::vector<Object> objects(count);
  check(list(arguments..., count, objects.data(), nullptr), "list its devices");
  return objects;
}

std::vector<Place> all_devices() {
  std::vector<Place> places;
  for (Object platform : objects_of(api().platforms)) {
    for (Object device : objects_of(api().devices, platform, kAllDevices)) places.push_back({platform, device});
  }
  if (places.empty()) fail<DeviceError>("the OpenCL loader finds no device; install a driver, such as pocl-opencl-icd");
  return places;
}

/// A platform's devices share a context, since events and copies work only within one. It is never released.
Object context_of(Object platform) {
  static std::mutex mutex;
  static auto* const contexts = new std::map<Object, Object>;
  const std::scoped_lock lock(mutex);
  Object& context = (*contexts)[platform];
  if (context == nullptr) {
    const std::vector<Object> devices = objects_of(api().devices, platform, kAllDevices);
    context = create("make a context", api().create_context, nullptr, devices.size(), devices.data(), nullptr, nullptr);
  }
  return context;
}

DriverInfo describe(Place place, int index) {
  const auto text = [&](Count name) { return text_of(api().device_info, place.device, name); };
  const std::string platform = text_of(api().platform_info, place.platform, kPlatformName);
  DriverInfo info{.name = fmt::format("opencl:{}", index)};
  info.description = fmt::format("{} ({})", text(kDeviceName), platform);
  info.identity = fmt::format("{} {} {} {}", info.description, text(kDeviceVersion), text(kDriverVersion),
                              build_options(place.device));
  info.memory_bytes = device_value<std::int64_t>(place.device, kMemoryBytes);
  info.largest_allocation = device_value<std::int64_t>(place.device, kLargestAllocation);
  info.target.compute_units = device_value<Count>(place.device, kComputeUnits);
  info.target.shared_bytes = device_value<std::int64_t>(place.device, kSharedBytes);
  info.caches_kernels = platform == "Portable Computing Language";
  return info;
}

struct OpenClEvent final : Event {
  Owned<&Api::release_event> marker;
};

class OpenClDriver final : public Driver {
 public:
  OpenClDriver(Place place, int index)
      : info_(describe(place, index)),
        device_(place.device),
        context_(context_of(place.platform)),
        queue_(create("make a queue", api().create_queue, context_, device_, 0)),
        capture_api_(find_capture_api(place.platform, device_)) {
    if (capture_api_) info_.captures = "OpenCL command buffers";
  }

  const DriverInfo& info() const override { return info_; }

  std::unique_ptr<Memory> allocate(std::int64_t bytes) override {
    return std::make_unique<OpenClMemory>(
        create("allocate", api().create_buffer, context_, kReadWrite, bytes, nullptr));
  }

  std::unique_ptr<Module> compile(const std::string& source) override {
    return compile_module(context_, device_, source);
  }

  std::unique_ptr<Module> load(std::span<const std::byte> binary) override {
    return load_module(context_, device_, binary);
  }

  void launch(const Dispatch& dispatch) override {
    if (capture_ != nullptr) return capture_->launch(dispatch);
    const auto& function = static_cast<const OpenClFunction&>(*dispatch.function);
    const Size group_size = function.group_size();
    const Size items = dispatch.groups * group_size;
    check(
        api().launch(queue(), function.with_arguments(dispatch), 1, nullptr, &items, &group_size, 0, nullptr, nullptr),
        "launch a kernel");
  }

  void copy(Region source, Region destination, std::int64_t bytes) override {
    if (capture_ != nullptr) return capture_->copy(source, destination, bytes);
    check(api().copy(queue(), OpenClMemory::of(source), OpenClMemory::of(destination), source.offset,
                     destination.offset, bytes, 0, nullptr, nullptr),
          "copy");
  }

  void upload(std::span<const std::byte> bytes, Region destination) override {
    check(api().write(queue(), OpenClMemory::of(destination), 1, destination.offset, bytes.size(), bytes.data(), 0,
                      nullptr, nullptr),
          "upload");
  }

  void download(Region source, std::span<std::byte> bytes) override {
    check(api().read(queue(), OpenClMemory::of(source), 1, source.offset, bytes.size(), bytes.data(), 0, nullptr,
                     nullptr),
          "download");
  }

  void finish() override { check(api().finish(queue()), "finish its work"); }

  void begin_capture() override { capture_ = std::make_unique<CommandBuffer>(capture_api_.value(), queue()); }

  std::unique_ptr<Capture> end_capture() override {
    std::unique_ptr<CommandBuffer> capture = std::move(capture_);
    capture->finalize();
    return capture;
  }

  bool reaches(Driver& peer) override {
    const auto* other = dynamic_cast<const OpenClDriver*>(&peer);
    return other != nullptr && other->context_ == context_;
  }

  std::unique_ptr<Event> make_event() override { return std::make_unique<OpenClEvent>(); }

  void signal(Event& event) override {
    Object marker = nullptr;
    check(api().marker(queue(), 0, nullptr, &marker), "mark its queue");
    static_cast<OpenClEvent&>(event).marker.reset(marker);
    // Another queue may wait only for commands that have been flushed.
    check(api().flush(queue()), "flush its queue");
  }

  void wait(const Event& event) override {
    Object marker = static_cast<const OpenClEvent&>(event).marker.get();
    if (marker != nullptr) check(api().barrier(queue(), 1, &marker, nullptr), "wait for an event");
  }

  void copy_from(Driver& /*peer*/, Region source, Region destination, std::int64_t bytes) override {
    copy(source, destination, bytes);
  }

 private:
  Object queue() const { return queue_.get(); }

  DriverInfo info_;
  Object device_;
  Object context_;
  Owned<&Api::release_queue> queue_;
  std::optional<CaptureApi> capture_api_;
  /// The one under way.
  std::unique_ptr<CommandBuffer> capture_;
};

int count_devices() { return static_cast<int>(all_devices().size()); }

std::unique_ptr<Driver> open(int index) { return std::make_unique<OpenClDriver>(all_devices().at(index), index); }

}  // namespace
}  // namespace opencl

const Vendor kOpenCl{"opencl", opencl::count_devices, opencl::open};

}  // namespace treadle::gpu
