#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "backends/gpu/cuda_like/api.h"
#include "backends/gpu/driver.h"

namespace treadle::gpu::cuda_like {

/// One device, with what its vendor does in a way of its own.
class Chip : public Handle {
 public:
  Chip(const Api& functions, int index) : api(functions), device(api.ask("find a device", api.find_device, index)) {}

  int attribute(int name) const { return api.ask("describe a device", api.attribute, name, device); }

  /// Makes this the calling thread's device. leave() puts back the one that the host program had chosen.
  virtual Status enter(int& previous) const = 0;
  virtual void leave(int previous) const = 0;

  /// Both are for a chip of the same vendor, between enter() and leave().
  virtual Status enable_peer(const Chip& peer) const = 0;
  virtual Status copy_from(const Chip& peer, Pointer source, Pointer destination, Size bytes, Object stream) const = 0;

  const Api& api;
  const int device;
};

/// A chip and its queue. Any thread may make calls through it.
class Stream {
 public:
  explicit Stream(std::unique_ptr<Chip> chip) : chip_(std::move(chip)) {
    call("make a stream", api().create_stream, &handle_, kNonBlocking);
  }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { release(api().release_stream, handle_); }

  const Chip& chip() const { return *chip_; }
  const Api& api() const { return chip_->api; }
  Object handle() const { return handle_; }

  /// Calls a function with this chip as the thread's device.
  template <class Callable, class... Arguments>
  Status attempt(const Callable& function, Arguments... arguments) const {
    int previous = 0;
    if (const Status status = chip_->enter(previous); status != kSuccess) return status;
    const Status status = function(arguments...);
    chip_->leave(previous);
    return status;
  }

  /// The same, which throws as Api::check() does.
  template <class Callable, class... Arguments>
  void call(const char* action, const Callable& function, Arguments... arguments) const {
    api().check(attempt(function, arguments...), action);
  }

  /// For destructors: calls a function once no queued work can use what it releases. A failure has nobody to go to,
  /// and a lost device fails the next call too.
  template <class Callable, class... Arguments>
  void release(const Callable& function, Arguments... arguments) const {
    attempt(api().finish, handle_);
    attempt(function, arguments...);
  }

 private:
  std::unique_ptr<Chip> chip_;
  Object handle_ = nullptr;
};

using SharedStream = std::shared_ptr<const Stream>;

/// An object of the driver's. It keeps its stream alive.
template <class Value = Object>
class Owned {
 public:
  /// `create` stores the object through its first parameter.
  template <class Create, class... Arguments>
  Owned(SharedStream stream, Status (*release)(Value), const char* action, const Create& create, Arguments... arguments)
      : stream_(std::move(stream)), release_(release) {
    stream_->call(action, create, &value_, arguments...);
  }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { stream_->release(release_, value_); }

  Value get() const { return value_; }
  const Stream& stream() const { return *stream_; }

 private:
  SharedStream stream_;
  Status (*release_)(Value);
  Value value_{};
};

/// What every Memory of these drivers is too.
class Addressed {
 public:
  virtual ~Addressed() = default;

  static Addressed& of(Region region) { return dynamic_cast<Addressed&>(*region.memory); }

  virtual Pointer start() const = 0;

  /// Lets a device read it, where enabling peer access has not done so.
  virtual void share_with(int /*device*/) {}
};

inline Pointer address_of(Region region) { return Addressed::of(region).start() + region.offset; }

}  // namespace treadle::gpu::cuda_like
