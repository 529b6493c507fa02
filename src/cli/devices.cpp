#include "base/sizes.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/plugin_option.h"
#include "treadle/device.h"

namespace treadle::cli {
namespace {

class DevicesCommand final : public Command {
 public:
  void declare(Options& options) override { declare_plugin_option(options); }

  int run() override {
    for (const std::string& name : device_names()) {
      const DeviceInfo info = describe(open_device(name));
      print("{}\n  {}\n  memory: {}, of which {} is free\n", name, info.description, format_bytes(info.memory_bytes),
            format_bytes(info.free_bytes));
      std::string features;
      for (const std::string& feature : info.features) features += (features.empty() ? "" : ", ") + feature;
      if (!features.empty()) print("  features: {}\n", features);
    }
    for (const std::string& absence : absent_back_ends()) print("{}\n", absence);
    return 0;
  }
};

}  // namespace

std::unique_ptr<Command> make_devices_command() { return std::make_unique<DevicesCommand>(); }

}  // namespace treadle::cli
