#include "conformance/strict/strict_device.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "base/sizes.h"
#include "conformance/strict/contract.h"
#include "conformance/strict/guards.h"
#include "core/launch_watch.h"
#include "formats/format.h"

namespace treadle::conformance {
namespace {

using Scope = LaunchWatch::Scope;

/// How far round each operand a launch is watched. A model's arena and its logits are too large to watch whole.
constexpr std::int64_t kReach = 64 << 10;

/// Of an output's largest element. Sums that are taken in no fixed order differ by less from run to run.
constexpr float kUnsteadiness = 0x1p-7F;

struct Misstep {
  Rule rule;
  std::string how;
};

/// Gives a device work, and waits. A bad index is the caller's fault, and is thrown.
std::optional<Misstep> watch(Device& device, Scope scope, const std::function<void()>& work) {
  // A gauge cannot tell a capture from the rest of recording.
  const auto* gauge = scope == Scope::everything ? dynamic_cast<const MemoryGauge*>(&device) : nullptr;
  const std::int64_t spare = gauge != nullptr ? gauge->spare_bytes() : 0;
  const LaunchWatch notes(scope);
  std::optional<Misstep> failure;
  try {
    work();
    device.finish();
  } catch (const IndexError&) {
    throw;
  } catch (const std::exception& error) {
    failure = {Rule::keeps_its_claims, fmt::format("it failed: {}", error.what())};
  }
  if (!notes.misstep().empty()) return Misstep{Rule::no_allocation, notes.misstep()};
  const std::int64_t taken = gauge != nullptr ? spare - gauge->spare_bytes() : 0;
  return taken > 0 ? Misstep{Rule::no_allocation, "its free memory fell by " + format_bytes(taken)} : failure;
}

std::vector<float> decoded(const Bytes& bytes, DType dtype) {
  std::vector<float> values(bytes.size() / block_bytes(dtype));
  format_of(dtype).decode(bytes.data(), values.data(), std::ssize(values));
  return values;
}

/// The byte at which two runs' results first differ, by more than rounding if they are floats.
std::optional<std::int64_t> first_difference(const Bytes& a, const Bytes& b, DType dtype) {
  if (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0) return std::nullopt;
  if (!is_float(dtype)) return std::ranges::mismatch(a, b).in1 - a.begin();
  const std::vector<float> x = decoded(a, dtype);
  const std::vector<float> y = decoded(b, dtype);
  float largest = 0;
  for (const float value : x) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  for (std::int64_t i = 0; i < std::ssize(x); ++i) {
    const bool agree =
        x[i] == y[i] || (std::isnan(x[i]) && std::isnan(y[i])) || std::abs(x[i] - y[i]) <= kUnsteadiness * largest;
    if (!agree) return i * block_bytes(dtype);
  }
  return std::nullopt;
}

/// Runs twice: from outputs and scratch of zeros, and then from ones of poison.
class StrictKernel final : public GuardedKernel {
 public:
  StrictKernel(Device& device, const NodeSpec& spec)
      : GuardedKernel(device, spec, kReach), signature_(spec.op.infer(spec.inputs)) {}

  void launch(const Launch& outer) const override {
    const InnerLaunch translated = translate(outer);
    const Launch& launch = translated.launch;
    const bool can_depend = scratch_of(launch).bytes > 0 || !outputs_of(launch, Result::Kind::fresh).empty();
    const Snapshot in_place(device(), can_depend ? outputs_of(launch, Result::Kind::written) : std::vector<Region>());
    fill_new_outputs(launch, Filling::zeros);
    guard(launch, Filling::zeros, [&] { attempt(launch); });
    if (!can_depend) return;

    const std::vector<Bytes> first = results_of(launch);
    const auto difference_with = [&](Filling outputs) {
      in_place.restore();
      fill_new_outputs(launch, outputs);
      fill(device(), scratch_of(launch), Filling::poison);
      attempt(launch);
      return difference(first, results_of(launch));
    };
    const std::string with_both = difference_with(Filling::poison);
    if (with_both.empty()) return;
    const std::string with_scratch = difference_with(Filling::zeros);
    breach(Rule::needs_no_old_content, device(), spec(), &launch,
           with_scratch.empty() ? with_both + " is not written, or depends on what the output held"
                                : with_scratch + " depends on what the scratch held");
  }

 private:
  void attempt(const Launch& launch) const {
    if (const auto misstep = watch(device(), Scope::everything, [&] { device().run({&launch, 1}); })) {
      breach(misstep->rule, device(), spec(), &launch, misstep->how);
    }
  }

  std::vector<Region> outputs_of(const Launch& launch, Result::Kind kind) const {
    const std::vector<Region> all = written_by(launch);
    std::vector<Region> chosen;
    for (std::size_t i = 0; i < signature_.results.size(); ++i) {
      if (signature_.results[i].kind == kind) chosen.push_back(all[i]);
    }
    return chosen;
  }

  void fill_new_outputs(const Launch& launch, Filling filling) const {
    for (const Region& output : outputs_of(launch, Result::Kind::fresh)) fill(device(), output, filling);
  }

  /// Without dead rows, and without packed outputs, whose padding may hold anything.
  std::vector<Bytes> results_of(const Launch& launch) const {
    std::int32_t live = 0;
    if (spec().has_live_rows) device().download(launch.live_rows, std::as_writable_bytes(std::span(&live, 1)));
    std::vector<Bytes> results;
    for (std::size_t i = 0; i < signature_.results.size(); ++i) {
      const Result& result = signature_.results[i];
      Layout layout = spec().outputs[i];
      const bool has_rows = result.kind == Result::Kind::fresh || std::ranges::count(signature_.row_wise, result.input);
      if (spec().has_live_rows && has_rows) layout.shape[0] = std::clamp<std::int64_t>(live, 0, layout.shape[0]);
      results.push_back(read(device(), {launch.outputs[i], layout.packed ? 0 : extent_bytes(layout)}));
    }
    return results;
  }

  /// Empty if there is none.
  std::string difference(const std::vector<Bytes>& a, const std::vector<Bytes>& b) const {
    for (std::size_t i = 0; i < a.size(); ++i) {
      const std::optional<std::int64_t> byte = first_difference(a[i], b[i], spec().outputs[i].dtype);
      if (byte) return fmt::format("byte {} of output {}", *byte, i);
    }
    return {};
  }

  Signature signature_;
};

const StrictKernel& kernel_of(const Launch& launch) { return static_cast<const StrictKernel&>(*launch.kernel); }

/// Checks the launches one by one, takes back what they wrote, and lets the device's own recording give the results.
class StrictRecording final : public Recording {
 public:
  StrictRecording(Device& device, std::span<const Launch> launches) : device_(&device), outer_(launches) {
    for (const Launch& launch : launches) {
      inner_.push_back(translated_.emplace_back(kernel_of(launch).translate(launch)).launch);
      for (const Region& region : kernel_of(launch).written_by(inner_.back())) written_.push_back(region);
    }
    misstep_ = watch(device, Scope::captures, [&] { recording_ = device.record(inner_); });
  }

  bool is_needed() const { return recording_ != nullptr || misstep_; }

  void start() override {
    const Snapshot before(*device_, written_);
    // First, since the same fault in a single launch says more.
    run_on_host(outer_);
    if (misstep_) blame_capture();
    before.restore();
    const std::optional<Misstep> misstep = watch(*device_, Scope::everything, [&] {
      recording_->start();
      recording_->report_faults();
    });
    if (misstep) breach(misstep->rule, *device_, whole("replay"), misstep->how);
  }

  void report_faults() override {}

 private:
  std::string whole(std::string_view what) const {
    return fmt::format("the {} of {} launches that begin with {}", what, outer_.size(),
                       to_string(kernel_of(outer_.front()).spec()));
  }

  /// Names a launch if its capture goes wrong alone too.
  [[noreturn]] void blame_capture() const {
    for (std::size_t i = 0; i < inner_.size(); ++i) {
      if (const auto alone = watch(*device_, Scope::captures, [&] { device_->record({&inner_[i], 1}); })) {
        breach(alone->rule, *device_, kernel_of(outer_[i]).spec(), &inner_[i], "in a capture, " + alone->how);
      }
    }
    breach(misstep_->rule, *device_, whole("capture"), misstep_->how);
  }

  Device* device_;
  std::span<const Launch> outer_;
  std::vector<InnerLaunch> translated_;
  std::vector<Launch> inner_;
  std::vector<Region> written_;
  std::optional<Misstep> misstep_;
  std::unique_ptr<Recording> recording_;
};

}  // namespace

std::unique_ptr<Kernel> StrictDevice::prepare(const NodeSpec& spec) {
  try {
    return std::make_unique<StrictKernel>(inner(), spec);
  } catch (const MemoryError&) {
    throw;
  } catch (const std::exception& error) {
    breach(Rule::keeps_its_claims, inner(), spec, nullptr, fmt::format("its prepare step failed: {}", error.what()));
  }
}

std::unique_ptr<Recording> StrictDevice::record(std::span<const Launch> launches) {
  if (launches.empty()) return nullptr;
  auto recording = std::make_unique<StrictRecording>(inner(), launches);
  return recording->is_needed() ? std::move(recording) : nullptr;
}

Device& strictly(Device& device) {
  static std::mutex mutex;
  static auto* const devices = new std::map<std::uint64_t, StrictDevice>;
  const std::scoped_lock lock(mutex);
  return devices->try_emplace(device.id(), device).first->second;
}

}  // namespace treadle::conformance
