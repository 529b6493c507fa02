#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "backends/gpu/gpu_device.h"
#include "backends/gpu/strict_driver.h"

namespace treadle::test {

/// Skips its test if there is no OpenCL device.
class NeedsOpenCl : public testing::Test {
 protected:
  void SetUp() override {
    if (const std::string absence = opencl_absence(); !absence.empty()) GTEST_SKIP() << absence;
  }
};

/// The state of a strict driver. The test fails if a breach is left in it at the end.
class Watched {
 public:
  Watched() = default;
  Watched(const Watched&) = delete;
  Watched& operator=(const Watched&) = delete;
  ~Watched() { EXPECT_EQ(state_->breaches, std::vector<std::string>{}); }

  StrictState& state() const { return *state_; }
  std::vector<std::string> take_breaches() const { return std::exchange(state_->breaches, {}); }

 protected:
  std::unique_ptr<gpu::Driver> make_driver(const StrictOptions& options) const {
    return make_strict_driver(options, state_);
  }

 private:
  std::shared_ptr<StrictState> state_ = std::make_shared<StrictState>();
};

/// A strict driver on its own.
class BareDriver : public Watched {
 public:
  explicit BareDriver(const StrictOptions& options = {}) : driver_(make_driver(options)) {}

  gpu::Driver& operator*() const { return *driver_; }
  gpu::Driver* operator->() const { return driver_.get(); }

 private:
  std::unique_ptr<gpu::Driver> driver_;
};

/// A device over a strict driver. It must outlive its tensors.
class StrictDevice : public Watched {
 public:
  explicit StrictDevice(const StrictOptions& options = {}, const gpu::Settings& settings = {}) {
    std::unique_ptr<gpu::Driver> driver = make_driver(options);
    driver_ = driver.get();
    device_ = gpu::make_gpu_device(std::move(driver), settings);
  }

  Device& operator*() const { return *device_; }
  Device* operator->() const { return device_.get(); }
  gpu::Driver& driver() const { return *driver_; }

 private:
  gpu::Driver* driver_;
  std::unique_ptr<Device> device_;
};

}  // namespace treadle::test
