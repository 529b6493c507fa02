#include "backends/gpu/opencl/module.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/fail.h"

namespace treadle::gpu::opencl {
namespace {

class OpenClModule final : public Module {
 public:
  OpenClModule(Object program, Object device) : program_(program), device_(device) {
    const Status status = api().build_program(program, 1, &device, build_options(device).c_str(), nullptr, nullptr);
    if (status == kSuccess) return;
    fail<DeviceError>("OpenCL could not build a kernel (error {}): {}", status,
                      text_of(api().build_info, program, device, kBuildLog));
  }

  std::unique_ptr<Function> function(const std::string& name, int group_size) override {
    return std::make_unique<OpenClFunction>(program_.get(), name, group_size);
  }

  std::vector<std::byte> binary() const override {
    // The program has a place for each device of its context.
    const std::vector<Object> devices = list<Object>(kProgramDevices);
    const auto index = std::ranges::find(devices, device_) - devices.begin();
    std::vector<std::byte> bytes(list<Size>(kBinarySizes).at(index));
    std::vector<std::byte*> places(devices.size());
    places[index] = bytes.data();
    check(api().program_info(program_.get(), kBinaries, places.size() * sizeof(std::byte*), places.data(), nullptr),
          "read a compiled kernel");
    return bytes;
  }

 private:
  template <class Value>
  std::vector<Value> list(Count name) const {
    Size size = 0;
    check(api().program_info(program_.get(), name, 0, nullptr, &size), "describe a program");
    std::vector<Value> values(size / sizeof(Value));
    check(api().program_info(program_.get(), name, size, values.data(), nullptr), "describe a program");
    return values;
  }

  Owned<&Api::release_program> program_;
  Object device_;
};

}  // namespace

OpenClFunction::OpenClFunction(Object program, std::string name, int group_size)
    : program_(program),
      name_(std::move(name)),
      group_size_(group_size),
      kernel_(create("find a kernel", api().create_kernel, program, name_.c_str())) {}

Object OpenClFunction::with_arguments(const Dispatch& dispatch) const {
  Count index = 0;
  const auto set = [&](const void* value, Size size) {
    const Status status = api().set_argument(kernel_.get(), index++, size, value);
    if (status != kSuccess) fail<DeviceError>("OpenCL refused argument {} of {} (error {})", index - 1, name_, status);
  };
  for (const Region region : dispatch.regions) {
    Object buffer = OpenClMemory::of(region);
    set(&buffer, sizeof buffer);
    set(&region.offset, sizeof region.offset);
  }
  set(dispatch.call.data(), dispatch.call.size());
  set(&dispatch.context, sizeof dispatch.context);
  return kernel_.get();
}

std::string build_options(Object device) {
  const bool rounds_correctly = (device_value<Flags>(device, kFloatFeatures) & kRoundsDivisionCorrectly) != 0;
  return fmt::format("-cl-std=CL1.2 -w{}", rounds_correctly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
}

std::unique_ptr<Module> compile_module(Object context, Object device, const std::string& source) {
  const char* text = source.c_str();
  return std::make_unique<OpenClModule>(
      create("take a kernel's source", api().program_from_source, context, 1, &text, nullptr), device);
}

std::unique_ptr<Module> load_module(Object context, Object device, std::span<const std::byte> binary) {
  const Size size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  return std::make_unique<OpenClModule>(
      create("take a compiled kernel", api().program_from_binary, context, 1, &device, &size, &bytes, nullptr), device);
}

}  // namespace treadle::gpu::opencl
