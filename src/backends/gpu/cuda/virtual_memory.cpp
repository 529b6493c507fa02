#include "backends/gpu/cuda/virtual_memory.h"

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "base/sizes.h"

namespace treadle::gpu::cuda {
namespace {

/// Each page costs four calls of the driver, which would add up over a model's weights at the least size of 2 MiB.
constexpr std::int64_t kLeastPageBytes = 16 << 20;

class Range final : public VirtualMemory, public cuda_like::Addressed {
 public:
  Range(const Api& api, cuda_like::SharedStream stream, std::int64_t bytes)
      : api_(api),
        stream_(std::move(stream)),
        options_{.kind = kPinned, .location = {kOnDevice, stream_->chip().device}},
        users_{{options_.location, kReadWrite}} {
    Size granularity = 0;
    stream_->call("tell its page size", api_.granularity, &granularity, &options_, kRecommended);
    page_bytes_ = round_up(kLeastPageBytes, static_cast<std::int64_t>(granularity));
    is_mapped_.resize(ceil_divide(bytes, page_bytes_));
    stream_->call("reserve addresses", api_.reserve, &start_, pages() * page_bytes_, granularity, Pointer{}, 0);
  }

  ~Range() override {
    for (std::int64_t page = 0; page < pages(); ++page) {
      if (is_mapped_[page]) stream_->release(api_.unmap, start_of(page), page_bytes_);
    }
    stream_->release(api_.release_range, start_, pages() * page_bytes_);
  }

  Pointer start() const override { return start_; }
  std::int64_t page_bytes() const override { return page_bytes_; }

  void map(std::int64_t page) override {
    const std::scoped_lock lock(mutex_);
    Backing backing = 0;
    stream_->call("allocate a page", api_.create_backing, &backing, page_bytes_, &options_, 0);
    const Status mapped = stream_->attempt(api_.map, start_of(page), page_bytes_, 0, backing, 0);
    // A mapping keeps the memory alive.
    stream_->attempt(api_.release_backing, backing);
    api_.check(mapped, "map a page");
    const Status granted = stream_->attempt(api_.grant, start_of(page), page_bytes_, users_.data(), users_.size());
    if (granted != cuda_like::kSuccess) stream_->attempt(api_.unmap, start_of(page), page_bytes_);
    api_.check(granted, "open a page");
    is_mapped_[page] = true;
  }

  void unmap(std::int64_t page) override {
    const std::scoped_lock lock(mutex_);
    stream_->call("unmap a page", api_.unmap, start_of(page), page_bytes_);
    is_mapped_[page] = false;
  }

  void share_with(int device) override {
    const std::scoped_lock lock(mutex_);
    if (std::ranges::any_of(users_, [&](const Access& user) { return user.location.device == device; })) return;
    const Access access{{kOnDevice, device}, kReadWrite};
    for (std::int64_t page = 0; page < pages(); ++page) {
      if (is_mapped_[page]) stream_->call("open a page to a peer", api_.grant, start_of(page), page_bytes_, &access, 1);
    }
    users_.push_back(access);
  }

 private:
  std::int64_t pages() const { return std::ssize(is_mapped_); }
  Pointer start_of(std::int64_t page) const { return start_ + page * page_bytes_; }

  const Api& api_;
  cuda_like::SharedStream stream_;
  BackingOptions options_;
  std::int64_t page_bytes_ = 0;
  Pointer start_{};
  /// A peer's thread calls share_with().
  std::mutex mutex_;
  std::vector<Access> users_;
  std::vector<bool> is_mapped_;
};

}  // namespace

std::unique_ptr<VirtualMemory> reserve_range(const Api& api, cuda_like::SharedStream stream, std::int64_t bytes) {
  return std::make_unique<Range>(api, std::move(stream), bytes);
}

}  // namespace treadle::gpu::cuda
