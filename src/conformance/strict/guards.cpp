#include "conformance/strict/guards.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "conformance/strict/contract.h"

namespace treadle::conformance {
namespace {

constexpr std::int64_t kGuardBytes = 4096;
constexpr std::int64_t kFilledAtOnce = 1 << 20;

Bytes poison_pattern() {
  Bytes bytes(kFilledAtOnce, std::byte{0xff});
  for (std::size_t i = 0; i < bytes.size(); i += 2) bytes[i] = std::byte{0xa5};
  return bytes;
}

class GuardedBuffer final : public Buffer {
 public:
  GuardedBuffer(std::shared_ptr<Buffer> whole, std::int64_t bytes)
      : Buffer(bytes, whole->host() == nullptr ? nullptr : whole->host() + kGuardBytes), whole_(std::move(whole)) {}

  Buffer* whole() const { return whole_.get(); }

 private:
  std::shared_ptr<Buffer> whole_;
};

Region widened(Region region, std::int64_t margin) {
  return {{region.start.buffer, region.start.offset - margin}, region.bytes + 2 * margin};
}

std::vector<Region> regions_of(std::span<const Address> addresses, Layouts layouts) {
  std::vector<Region> regions;
  for (std::size_t i = 0; i < addresses.size(); ++i) regions.push_back({addresses[i], extent_bytes(layouts[i])});
  return regions;
}

}  // namespace

void fill(Device& device, Region region, Filling filling) {
  static const Bytes zeros(kFilledAtOnce);
  static const Bytes poison = poison_pattern();
  const std::span pattern(filling == Filling::zeros ? zeros : poison);
  for (std::int64_t done = 0; done < region.bytes; done += kFilledAtOnce) {
    device.upload(pattern.first(std::min(kFilledAtOnce, region.bytes - done)),
                  {region.start.buffer, region.start.offset + done});
  }
}

std::shared_ptr<Buffer> allocate_guarded(Device& device, std::int64_t bytes, MemoryUse use) {
  // A size too large for its guards is too large for any device, which says so.
  const bool overflows = bytes > std::numeric_limits<std::int64_t>::max() - 2 * kGuardBytes;
  std::shared_ptr<Buffer> whole = device.allocate(overflows ? bytes : bytes + 2 * kGuardBytes, use);
  if (use == MemoryUse::whole) {
    fill(device, {{whole.get(), 0}, whole->bytes()}, Filling::poison);
  } else {
    fill(device, {{whole.get(), 0}, kGuardBytes}, Filling::poison);
    fill(device, {{whole.get(), kGuardBytes + bytes}, kGuardBytes}, Filling::poison);
  }
  return std::make_shared<GuardedBuffer>(std::move(whole), bytes);
}

Address unwrap(Address address) {
  const auto* guarded = dynamic_cast<const GuardedBuffer*>(address.buffer);
  return guarded == nullptr ? address : Address{guarded->whole(), address.offset + kGuardBytes};
}

GuardedKernel::GuardedKernel(Device& device, NodeSpec spec, std::int64_t reach)
    : device_(&device), spec_(std::move(spec)), reach_(reach), inner_(device.prepare(spec_)) {}

std::int64_t GuardedKernel::scratch_bytes() const { return inner_->scratch_bytes() + 2 * kGuardBytes; }

void GuardedKernel::launch(const Launch& launch) const {
  const InnerLaunch inner = translate(launch);
  guard(inner.launch, Filling::poison, [&] { device_->run({&inner.launch, 1}); });
}

InnerLaunch GuardedKernel::translate(const Launch& launch) const {
  auto operands = std::make_unique<std::vector<Address>>();
  for (const std::span<const Address> some : {launch.inputs, launch.outputs}) {
    for (const Address address : some) operands->push_back(unwrap(address));
  }
  const std::span<const Address> all = *operands;
  return {std::move(operands),
          {inner_.get(), all.first(launch.inputs.size()), all.last(launch.outputs.size()), unwrap(launch.live_rows),
           unwrap({launch.scratch.buffer, launch.scratch.offset + kGuardBytes})}};
}

std::vector<Region> GuardedKernel::written_by(const Launch& inner) const {
  std::vector<Region> regions = regions_of(inner.outputs, spec_.outputs);
  regions.push_back(widened(scratch_of(inner), kGuardBytes));
  return regions;
}

void GuardedKernel::guard(const Launch& inner, Filling scratch, const std::function<void()>& run) const {
  fill(*device_, widened(scratch_of(inner), kGuardBytes), Filling::poison);
  if (scratch != Filling::poison) fill(*device_, scratch_of(inner), scratch);

  std::vector<Region> watched = written_by(inner);
  for (const Region& input : regions_of(inner.inputs, spec_.inputs)) watched.push_back(input);
  if (spec_.has_live_rows) watched.push_back({inner.live_rows, sizeof(std::int32_t)});
  for (Region& region : watched) region = widened(region, reach_);
  const Snapshot before(*device_, std::move(watched));

  run();

  std::vector<Address> allowed(inner.outputs.begin(), inner.outputs.end());
  std::vector<Layout> layouts = spec_.outputs;
  allowed.push_back(inner.scratch);
  layouts.push_back(dense_layout(DType::i8, {inner_->scratch_bytes()}));
  if (const std::optional<Address> stray = before.change_outside(allowed, layouts)) {
    breach(Rule::writes_only_outputs, *device_, spec_, &inner, "it wrote " + whereabouts(*stray, inner));
  }
}

std::string GuardedKernel::whereabouts(Address byte, const Launch& inner) const {
  std::string words = "beside its count of live rows";
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  const auto consider = [&](Region region, const std::string& owner) {
    const std::int64_t at = byte.offset - region.start.offset;
    const std::int64_t distance = std::max({-at, at + 1 - region.bytes, std::int64_t{0}});
    if (region.start.buffer != byte.buffer || distance >= least) return;
    least = distance;
    words = fmt::format("at byte {} from the start of {}", at, owner);
  };
  const std::vector<Region> outputs = regions_of(inner.outputs, spec_.outputs);
  const std::vector<Region> inputs = regions_of(inner.inputs, spec_.inputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) consider(outputs[i], fmt::format("output {}", i));
  for (std::size_t i = 0; i < inputs.size(); ++i) consider(inputs[i], fmt::format("input {}", i));
  consider(scratch_of(inner), "its scratch");
  return words;
}

}  // namespace treadle::conformance
