#include "backends/gpu/strict_driver.h"

#include <map>
#include <utility>

#include "backends/gpu/opencl/opencl_driver.h"
#include "backends/gpu/strict_queue.h"
#include "base/fail.h"

namespace treadle::test {
namespace {

using gpu::Region;
using Queue = std::shared_ptr<StrictQueue>;

/// Counts as one of a kind of live objects.
class Counted {
 public:
  Counted(const Queue& queue, std::int64_t StrictState::Live::* kind)
      : count_(queue->state, &(queue->state->live.*kind)) {
    ++*count_;
  }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() {
    const auto lock = lock_strict_drivers();
    --*count_;
  }

 private:
  std::shared_ptr<std::int64_t> count_;
};

struct StrictFunction final : gpu::Function {
  std::shared_ptr<gpu::Module> module;
  std::shared_ptr<gpu::Function> real;
};

class StrictModule final : public gpu::Module {
 public:
  StrictModule(Queue queue, std::shared_ptr<gpu::Module> real)
      : queue_(std::move(queue)), real_(std::move(real)), counted_(queue_, &StrictState::Live::modules) {}

  std::unique_ptr<gpu::Function> function(const std::string& name, int group_size) override {
    const auto lock = queue_->enter("a search for a kernel");
    auto function = std::make_unique<StrictFunction>();
    function->module = real_;
    function->real = real_->function(name, group_size);
    return function;
  }

  std::vector<std::byte> binary() const override { return real_->binary(); }

 private:
  Queue queue_;
  std::shared_ptr<gpu::Module> real_;
  Counted counted_;
};

struct StrictEvent final : gpu::Event {
  explicit StrictEvent(const Queue& owner) : queue(owner), counted(owner, &StrictState::Live::events) {}

  Queue queue;
  Counted counted;
  std::int64_t position = 0;
};

class StrictCapture final : public gpu::Capture {
 public:
  StrictCapture(Queue queue, std::vector<Command> commands)
      : queue_(std::move(queue)), commands_(std::move(commands)), counted_(queue_, &StrictState::Live::captures) {}

  void replay() override {
    const auto lock = queue_->enter("a replay");
    for (const Command& command : commands_) queue_->push(command);
    ++queue_->state->calls.replays;
  }

 private:
  Queue queue_;
  std::vector<Command> commands_;
  Counted counted_;
};

class StrictDriver final : public gpu::Driver {
 public:
  explicit StrictDriver(Queue queue) : queue_(std::move(queue)), state_(*queue_->state), info_(real_driver().info()) {
    const StrictOptions& options = queue_->options;
    info_.name = options.name;
    info_.description = fmt::format("{}, over {}", options.name, info_.description);
    info_.memory_bytes = options.memory_bytes;
    info_.largest_allocation = options.largest_allocation;
    info_.captures = options.captures ? "strict captures" : "";
    // So that only a test that asks for it writes to the user's cache.
    info_.caches_kernels = true;
  }

  const gpu::DriverInfo& info() const override { return info_; }

  std::int64_t free_bytes() override {
    const auto lock = lock_strict_drivers();
    return queue_->options.tells_free_bytes ? info_.memory_bytes - state_.live.bytes : -1;
  }

  std::unique_ptr<gpu::Memory> allocate(std::int64_t bytes) override {
    const auto lock = queue_->enter("an allocation");
    if (bytes <= 0 || bytes > info_.largest_allocation) queue_->breach("an allocation of an impossible size");
    return std::make_unique<StrictMemory>(queue_, bytes, false);
  }

  std::unique_ptr<gpu::VirtualMemory> reserve(std::int64_t bytes) override {
    const auto lock = queue_->enter("a reservation");
    return queue_->options.has_virtual_memory ? std::make_unique<StrictMemory>(queue_, bytes, true) : nullptr;
  }

  std::unique_ptr<gpu::Module> compile(const std::string& source) override {
    // Tests make many drivers, and each build takes long.
    static auto* const modules = new std::map<std::string, std::shared_ptr<gpu::Module>>;
    const auto lock = queue_->enter("a compilation");
    const std::string whole = source + state_.appended_source;
    std::shared_ptr<gpu::Module>& module = (*modules)[whole];
    if (module == nullptr) module = real_driver().compile(whole);
    ++state_.calls.compilations;
    return std::make_unique<StrictModule>(queue_, module);
  }

  std::unique_ptr<gpu::Module> load(std::span<const std::byte> binary) override {
    const auto lock = queue_->enter("a load of a module");
    auto module = std::make_unique<StrictModule>(queue_, real_driver().load(binary));
    ++state_.calls.loads;
    return module;
  }

  void launch(const gpu::Dispatch& dispatch) override {
    if (state_.before_launch) state_.before_launch();
    const auto lock = queue_->enter();
    const auto& function = static_cast<const StrictFunction&>(*dispatch.function);
    Command command;
    std::vector<Region> regions;
    for (const Region region : dispatch.regions) {
      const Use operand = use(region, 0);
      regions.push_back(operand.real());
      if (region.offset >= 0) command.uses.push_back(operand);
    }
    command.run = [module = function.module, real = function.real, groups = dispatch.groups, regions,
                   call = std::vector(dispatch.call.begin(), dispatch.call.end()),
                   context = dispatch.context] { real_driver().launch({real.get(), groups, regions, call, context}); };
    if (!queue_->is_capturing) ++state_.calls.launches;
    add(std::move(command));
  }

  void copy(Region source, Region destination, std::int64_t bytes) override {
    const auto lock = queue_->enter();
    add(copy_command(use(source, bytes), use(destination, bytes)));
  }

  void upload(std::span<const std::byte> bytes, Region destination) override {
    const auto lock = queue_->enter("an upload");
    queue_->push(upload_command({bytes.begin(), bytes.end()}, use(destination, std::ssize(bytes))));
    ++state_.calls.uploads;
  }

  void download(Region source, std::span<std::byte> bytes) override {
    const auto lock = queue_->enter("a download");
    const Use from = use(source, std::ssize(bytes));
    queue_->check({{from}, nullptr});
    queue_->run_until(queue_->end());
    real_driver().download(from.real(), bytes);
    ++state_.calls.downloads;
  }

  void finish() override {
    const auto lock = queue_->enter("a wait for the queue");
    queue_->run_until(queue_->end());
    real_driver().finish();
    ++state_.calls.finishes;
  }

  void begin_capture() override {
    const auto lock = queue_->enter("a capture");
    if (info_.captures.empty()) queue_->breach("a capture that it never offered");
    queue_->is_capturing = true;
  }

  std::unique_ptr<gpu::Capture> end_capture() override {
    const auto lock = lock_strict_drivers();
    std::vector<Command> commands = std::exchange(captured_, {});
    if (!std::exchange(queue_->is_capturing, false)) queue_->breach("the end of a capture that never began");
    if (state_.is_lost || state_.fails_captures) fail<DeviceError>("{} could not end a capture", info_.name);
    ++state_.calls.captures;
    return std::make_unique<StrictCapture>(queue_, std::move(commands));
  }

  bool reaches(Driver& peer) override {
    return queue_->options.reaches_peers && dynamic_cast<StrictDriver*>(&peer) != nullptr;
  }

  std::unique_ptr<gpu::Event> make_event() override {
    const auto lock = queue_->enter("a new event");
    return std::make_unique<StrictEvent>(queue_);
  }

  void signal(gpu::Event& event) override {
    const auto lock = queue_->enter("a signal");
    auto& own = static_cast<StrictEvent&>(event);
    if (own.queue != queue_) queue_->breach("a signal of another device's event");
    own.position = queue_->end();
  }

  void wait(const gpu::Event& event) override {
    const auto lock = queue_->enter("a wait for an event");
    const auto& marked = static_cast<const StrictEvent&>(event);
    if (marked.queue != queue_ && !queue_->options.reaches_peers) queue_->breach("a wait for a peer out of reach");
    ++state_.calls.waits;
    if (state_.ignores_waits) return;
    queue_->push({{}, [peer = std::weak_ptr(marked.queue), position = marked.position] {
                    if (const Queue queue = peer.lock()) queue->run_until(position);
                  }});
  }

  void copy_from(Driver& peer, Region source, Region destination, std::int64_t bytes) override {
    const auto lock = queue_->enter("a copy from a peer");
    if (!reaches(peer)) queue_->breach("a copy from a peer out of reach");
    const Use from = static_cast<StrictDriver&>(peer).use(source, bytes);
    const Use to = use(destination, bytes);
    queue_->push(copy_command(from, to));
    if (state_.corrupts_peer_copies) queue_->push(corruption_command(use(destination + (bytes - 1), 1)));
    ++state_.calls.peer_copies;
  }

 private:
  Use use(Region region, std::int64_t bytes) const {
    const auto* memory = dynamic_cast<const StrictMemory*>(region.memory);
    if (memory == nullptr || memory->storage()->owner != queue_.get()) queue_->breach("another device's memory");
    return {memory->storage(), region.offset, bytes};
  }

  static Command copy_command(const Use& from, const Use& to) {
    return {{from, to}, [from, to] { real_driver().copy(from.real(), to.real(), to.bytes); }};
  }

  static Command upload_command(std::vector<std::byte> bytes, const Use& to) {
    return {{to}, [bytes = std::move(bytes), to] { real_driver().upload(bytes, to.real()); }};
  }

  static Command corruption_command(const Use& place) {
    return {{place}, [place] {
              std::byte byte{};
              real_driver().download(place.real(), {&byte, 1});
              byte ^= std::byte{0x10};
              real_driver().upload({&byte, 1}, place.real());
            }};
  }

  void add(Command command) {
    if (queue_->is_capturing) {
      captured_.push_back(std::move(command));
    } else {
      queue_->push(std::move(command));
    }
  }

  Queue queue_;
  StrictState& state_;
  gpu::DriverInfo info_;
  std::vector<Command> captured_;
};

}  // namespace

std::string opencl_absence() {
  try {
    gpu::kOpenCl.count_devices();
    return "";
  } catch (const DeviceError& error) {
    return fmt::format("there is no OpenCL device: {}", error.what());
  }
}

std::unique_ptr<gpu::Driver> make_strict_driver(const StrictOptions& options, std::shared_ptr<StrictState> state) {
  return std::make_unique<StrictDriver>(std::make_shared<StrictQueue>(options, std::move(state)));
}

}  // namespace treadle::test
