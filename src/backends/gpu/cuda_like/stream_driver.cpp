#include "backends/gpu/cuda_like/stream_driver.h"

#include <array>
#include <utility>
#include <vector>

#include "base/fail.h"

namespace treadle::gpu::cuda_like {
namespace {

class DeviceMemory final : public Memory, public Addressed {
 public:
  DeviceMemory(const SharedStream& stream, const Api& api, Size bytes)
      : memory_(stream, api.release_memory, "allocate", api.allocate, bytes) {}

  Pointer start() const override { return memory_.get(); }

 private:
  Owned<Pointer> memory_;
};

struct LoadedFunction final : Function {
  Object handle = nullptr;
  unsigned group_size = 0;
};

class LoadedModule final : public Module {
 public:
  LoadedModule(const SharedStream& stream, const Api& api, std::span<const std::byte> binary)
      : binary_(binary.begin(), binary.end()),
        module_(stream, api.release_module, "load a compiled kernel", api.load_module, binary_.data()) {}

  std::unique_ptr<Function> function(const std::string& name, int group_size) override {
    const Stream& stream = module_.stream();
    auto function = std::make_unique<LoadedFunction>();
    function->group_size = group_size;
    stream.call(fmt::format("find the kernel {}", name).c_str(), stream.api().find_function, &function->handle,
                module_.get(), name.c_str());
    return function;
  }

  std::vector<std::byte> binary() const override { return binary_; }

 private:
  std::vector<std::byte> binary_;
  Owned<> module_;
};

/// The driver keeps an event that is still in use, so releasing one need not wait.
class StreamEvent final : public Event {
 public:
  explicit StreamEvent(SharedStream stream) : stream_(std::move(stream)) {
    stream_->call("make an event", stream_->api().create_event, &handle_, kUntimed);
  }
  ~StreamEvent() override { stream_->attempt(stream_->api().release_event, handle_); }

  static Object of(const Event& event) { return static_cast<const StreamEvent&>(event).handle_; }

 private:
  SharedStream stream_;
  Object handle_ = nullptr;
};

/// Making one ends the stream's capture.
class CapturedGraph final : public Capture {
 public:
  CapturedGraph(const SharedStream& stream, const Api& api)
      : graph_(stream, api.release_graph, "end a capture",
               [&](Object* graph) { return api.end_capture(stream->handle(), graph); }),
        instance_(stream, api.release_instance, "instantiate a graph", api.instantiate, graph_.get(), 0) {}

  void replay() override {
    const Stream& stream = instance_.stream();
    stream.call("launch a graph", stream.api().replay, instance_.get(), stream.handle());
  }

 private:
  Owned<> graph_;
  Owned<> instance_;
};

struct Capacity {
  Size free = 0;
  Size total = 0;
};

Capacity capacity_of(const Stream& stream) {
  Capacity capacity;
  stream.call("measure its memory", stream.api().measure_memory, &capacity.free, &capacity.total);
  return capacity;
}

}  // namespace

StreamDriver::StreamDriver(std::unique_ptr<Chip> chip, Compiler compiler, DriverInfo info)
    : stream_(std::make_shared<const Stream>(std::move(chip))), compiler_(std::move(compiler)), info_(std::move(info)) {
  std::array<char, 256> name{};
  api().check(api().device_name(name.data(), name.size() - 1, stream_->chip().device), "name a device");
  info_.description = fmt::format("{} ({})", name.data(), info_.description);
  info_.identity =
      fmt::format("{} {} {}", info_.description, api().ask("tell its version", api().version), compiler_.identity());
  info_.memory_bytes = static_cast<std::int64_t>(capacity_of(*stream_).total);
  info_.largest_allocation = info_.memory_bytes;
}

std::int64_t StreamDriver::free_bytes() { return static_cast<std::int64_t>(capacity_of(*stream_).free); }

std::unique_ptr<Memory> StreamDriver::allocate(std::int64_t bytes) {
  return std::make_unique<DeviceMemory>(stream_, api(), bytes);
}

std::unique_ptr<Module> StreamDriver::compile(const std::string& source) {
  return load(compiler_.compile(source).binary);
}

std::unique_ptr<Module> StreamDriver::load(std::span<const std::byte> binary) {
  return std::make_unique<LoadedModule>(stream_, api(), binary);
}

void StreamDriver::launch(const Dispatch& dispatch) {
  // The driver copies the values before it returns, in a capture too.
  std::array<Pointer, Dispatch::kMaxRegions> starts{};
  std::array<const void*, 2 * Dispatch::kMaxRegions + 2> arguments{};
  const void** next = arguments.data();
  for (std::size_t index = 0; index < dispatch.regions.size(); ++index) {
    starts.at(index) = Addressed::of(dispatch.regions[index]).start();
    *next++ = &starts[index];
    *next++ = &dispatch.regions[index].offset;
  }
  *next++ = dispatch.call.data();
  *next = &dispatch.context;
  const auto& function = static_cast<const LoadedFunction&>(*dispatch.function);
  start(dispatch, function.handle, function.group_size, arguments.data());
}

void StreamDriver::start(const Dispatch& dispatch, Object function, unsigned group_size, const void** arguments) {
  stream_->call("launch a kernel", api().launch, function, dispatch.groups, 1, 1, group_size, 1, 1, 0,
                stream_->handle(), arguments, nullptr);
}

void StreamDriver::copy(Region source, Region destination, std::int64_t bytes) {
  stream_->call("copy", api().copy, address_of(destination), address_of(source), bytes, stream_->handle());
}

void StreamDriver::upload(std::span<const std::byte> bytes, Region destination) {
  stream_->call("upload", api().upload, address_of(destination), bytes.data(), bytes.size(), stream_->handle());
  // Memory that the host program has pinned is read later.
  finish();
}

void StreamDriver::download(Region source, std::span<std::byte> bytes) {
  stream_->call("download", api().download, bytes.data(), address_of(source), bytes.size(), stream_->handle());
  finish();
}

void StreamDriver::finish() { stream_->call("finish its work", api().finish, stream_->handle()); }

void StreamDriver::begin_capture() {
  // The other modes forbid calls that a BLAS makes when it first loads a kernel.
  stream_->call("begin a capture", api().begin_capture, stream_->handle(), kRelaxedCapture);
}

std::unique_ptr<Capture> StreamDriver::end_capture() { return std::make_unique<CapturedGraph>(stream_, api()); }

bool StreamDriver::reaches(Driver& peer) {
  const auto* other = dynamic_cast<const StreamDriver*>(&peer);
  if (other == nullptr || &other->api() != &api()) return false;
  const Chip& ours = stream_->chip();
  const Chip& theirs = other->stream_->chip();
  if (ours.device == theirs.device) return false;
  if (api().ask("ask about a peer", api().reaches, ours.device, theirs.device) == 0) return false;
  // A chip can have only so many peers.
  const Status status = stream_->attempt([&] { return ours.enable_peer(theirs); });
  return status == kSuccess || status == kPeerIsEnabled;
}

std::unique_ptr<Event> StreamDriver::make_event() { return std::make_unique<StreamEvent>(stream_); }

void StreamDriver::signal(Event& event) {
  stream_->call("mark its stream", api().signal, StreamEvent::of(event), stream_->handle());
}

void StreamDriver::wait(const Event& event) {
  stream_->call("wait for an event", api().wait, stream_->handle(), StreamEvent::of(event), 0);
}

void StreamDriver::copy_from(Driver& peer, Region source, Region destination, std::int64_t bytes) {
  const Chip& ours = stream_->chip();
  const Chip& theirs = static_cast<const StreamDriver&>(peer).stream_->chip();
  Addressed::of(source).share_with(ours.device);
  stream_->call("copy from a peer", [&] {
    return ours.copy_from(theirs, address_of(source), address_of(destination), bytes, stream_->handle());
  });
}

}  // namespace treadle::gpu::cuda_like
