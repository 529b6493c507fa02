// The one place that names the back ends.

#include "backends/reference/reference_device.h"
#include "base/fail.h"

namespace treadle {

Device& cpu() { return open_device("reference"); }

Device& open_device(std::string_view name, const DeviceOptions& /*options*/) {
  static Device* const reference = make_reference_device().release();
  if (name == "reference" || name == "cpu") return *reference;
  fail<DeviceError>("there is no device '{}'; there is reference", name);
}

std::vector<std::string> device_names() { return {"reference"}; }
std::vector<std::string> cpu_instruction_sets() { return {}; }

}  // namespace treadle
